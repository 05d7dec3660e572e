// The first launch of an implicit gemm. It copies each operand that is not as matrices.h needs it into the workspace.
// The header counts the runs of each copy, and 0 stands for an operand that is used where it lies.
#pragma once

#include "matrices.h"

// Makes run number `id` of [images, pixels, groups, runs], with zeros after each group's channels.
template <bool CHANNELS_LAST, typename T>
__device__ inline void repack_run(const T* from, Pack<T>* to, unsigned id, unsigned groups, int channels, unsigned pixels) {
    const unsigned runs = runs_of<T>(channels);
    if (CHANNELS_LAST) {
        const int first = id % runs * RUN<T>;
        return store_whole(to[id].at, load_pack<RUN<T>>(from + (id / runs * channels + first), channels - first, false, T{}));
    }
    // A few neighbours write whole sectors of one pixel, and together a wave reads whole sectors of each channel.
    const unsigned abreast = runs % 2 ? 1 : 2, pixel = id / abreast % pixels, stripe = id / abreast / pixels;
    const unsigned run = stripe % (runs / abreast) * abreast + id % abreast, plane = stripe / (runs / abreast);
    const int first = run * RUN<T>;
    Pack<T> pack;
#pragma unroll
    for (int i = 0; i < RUN<T>; ++i) pack.at[i] = first + i < channels ? from[(plane * channels + first + i) * pixels + pixel] : T{};
    store_whole(to[((plane / groups * pixels + pixel) * groups + plane % groups) * runs + run].at, pack);
}

// Returns an operand's runs: its copy if it has one.
template <typename T> __device__ inline const Pack<T>* runs_in(const T* operand, const char* workspace, Size first_run, int copied_runs) {
    if (copied_runs) return reinterpret_cast<const Pack<T>*>(workspace) + first_run;
    return reinterpret_cast<const Pack<T>*>(operand);
}

template <typename T, bool CHANNELS_LAST>
__global__ void repack_images_and_filters(const T* x, const T* weight, char* workspace, CONV_SIZES(int), bool transposed, int x_runs, int weight_runs) {
    const Shape<int> shape CONV_SHAPE;
    Pack<T>* to = reinterpret_cast<Pack<T>*>(workspace);
    const Size id = thread_in_grid();
    if (id < x_runs) repack_run<CHANNELS_LAST>(x, to, id, groups, shape.c, shape.in_pixels());
    else if (id - x_runs < weight_runs) repack_run<CHANNELS_LAST>(weight, to + x_runs, id - x_runs, 1, transposed ? shape.k : shape.c, shape.taps());
}

template <typename T, bool CHANNELS_LAST>
__global__ void repack_both_images(const T* x, const T* dy, char* workspace, CONV_SIZES(int), int x_runs, int dy_runs) {
    const Shape<int> shape CONV_SHAPE;
    Pack<T>* to = reinterpret_cast<Pack<T>*>(workspace);
    const Size id = thread_in_grid();
    if (id < x_runs) repack_run<CHANNELS_LAST>(x, to, id, groups, shape.c, shape.in_pixels());
    else if (id - x_runs < dy_runs) repack_run<CHANNELS_LAST>(dy, to + x_runs, id - x_runs, groups, shape.k, shape.out_pixels());
}
