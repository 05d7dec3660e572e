// Convolutions as matrix products. Each is a list of tasks, and a task is one tile: two factors, the stretch of depth
// over which they are summed, and where the sums go. tiled.h and wgmma.h carry tasks out.
#pragma once

#include "../gemm/sum_parts.h"
#include "repack.h"

template <typename Left, typename Right, typename Destination> struct Task {
    Left left;
    Right right;
    Destination output;
    TilePlace place;
    int first, end;
};

// One phase of one group of y. A row of the product lies along the last axis of y, so that stores are coalesced.
template <typename Out, typename Sum, bool TRANSPOSED, bool CHANNELS_LAST> struct ImageOutput {
    Out* y;
    const Out* bias;
    Shape<int> shape;
    Phase<TRANSPOSED> phase;
    Box pixels = phase.pixels();
    Divisor per_image = phase.pixel_count();

    __device__ static ImageOutput of_group(Out* y, const Out* bias, const Shape<int>& shape, const Phase<TRANSPOSED>& phase, int group) {
        return {y + group * shape.k * (CHANNELS_LAST ? 1 : shape.out_pixels()), bias ? bias + group * shape.k : nullptr, shape, phase};
    }

    // N neighbours in a row; those outside y are dropped.
    template <int N> __device__ __forceinline__ void store(unsigned row, unsigned col, const Sum (&values)[N]) const {
        const unsigned pixel = CHANNELS_LAST ? row : col, channel = CHANNELS_LAST ? col : row, count = shape.n * per_image.value;
        if (pixel >= count || channel >= shape.k) return;
        Pack<Out, N> pack;
        if (bias) {
#pragma unroll
            for (int i = 0; i < N; ++i) pack.at[i] = Out(values[i] + Sum(bias[CHANNELS_LAST ? min(int(channel) + i, shape.k - 1) : channel]));
        } else {
#pragma unroll
            for (int i = 0; i < N; ++i) pack.at[i] = Out(values[i]);
        }

        Out* to = address(pixel, channel);
        if (CHANNELS_LAST) return store_pack(to, shape.k - channel, is_aligned(to, alignof(Pack<Out, N>)), pack);
        unsigned image = pixel;
        if (is_whole() && per_image.split(image) + N <= per_image.value) return store_pack(to, N, is_aligned(to, alignof(Pack<Out, N>)), pack);
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (pixel + i < count) *address(pixel + i, channel) = pack.at[i];
    }

    // With channels first: N channels of one pixel, for rows in which no N neighbours are sure to be one aligned run.
    template <int N, typename Values> __device__ __forceinline__ void store_column(int first_channel, unsigned pixel, Values value_in_row) const {
        if (pixel >= shape.n * per_image.value) return;
        Out* to = address(pixel, first_channel);
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (first_channel + i < shape.k) to[i * shape.out_pixels()] = Out(value_in_row(i) + (bias ? Sum(bias[first_channel + i]) : Sum(0)));
    }

    template <int N> __device__ __forceinline__ void store_channels(unsigned pixel, int first_channel, const Sum (&values)[N]) const {
        if constexpr (CHANNELS_LAST) store(pixel, first_channel, values);
        else store_column<N>(first_channel, pixel, [&](int i) { return values[i]; });
    }

    __device__ bool has_runs(int length) const { return is_whole() && per_image.value % length == 0; }

    // Whether the phase has every pixel.
    __device__ bool is_whole() const { return !TRANSPOSED || per_image.value == shape.out_pixels(); }

    __device__ Out* address(unsigned index, unsigned channel) const {
        const unsigned channels = shape.groups * shape.k;
        if (CHANNELS_LAST && is_whole()) return y + (index * channels + channel);
        unsigned image = index, pixel = per_image.split(image);
        if (!is_whole()) pixel = phase.pixel_in_image(shape, pixels.point(pixel));
        return y + (CHANNELS_LAST ? (image * shape.out_pixels() + pixel) * channels + channel : (image * channels + channel) * shape.out_pixels() + pixel);
    }
};

template <typename Destination> constexpr bool MAY_LACK_RUNS = false;
template <typename Out, typename Sum, bool TRANSPOSED> constexpr bool MAY_LACK_RUNS<ImageOutput<Out, Sum, TRANSPOSED, false>> = true;

// y = patches x filters, for each group and phase. All phases have as many tiles as the first, which is the largest.
template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST> struct ImageProduct {
    using Images = Factor<T, Patches<T, TRANSPOSED>, true>;
    using Filters = Factor<T, std::conditional_t<TRANSPOSED, TransposedFilters<T>, Stored<T>>, !TRANSPOSED>;
    using Left = std::conditional_t<CHANNELS_LAST, Images, Filters>;
    using Right = std::conditional_t<CHANNELS_LAST, Filters, Images>;
    using Destination = ImageOutput<Out, Wide<T>, TRANSPOSED, CHANNELS_LAST>;

    const Pack<T>*x, *weight;
    const Out* bias;
    Out* y;
    Shape<int> shape;
    int most_pixels;

    __device__ __forceinline__ Task<Left, Right, Destination> task(unsigned number, int height, int width) const {
        // The phases of a tile come together, since they share their lines of x and y. Their order turns, since they
        // differ in length and a multiprocessor may take every so many tasks.
        const unsigned phases = Phase<TRANSPOSED>::count(shape), tile = number / phases;
        const Phase<TRANSPOSED> phase(shape, (number + tile) % phases);
        const TilePlace place = place_tile(tile, CHANNELS_LAST ? most_pixels : shape.k, CHANNELS_LAST ? shape.k : most_pixels, height, width);
        const int group = place.z, runs = runs_of<T>(shape.c), depth = phase.tap_count() * runs * RUN<T>;

        const Images images{{x + group * runs, shape, phase}};
        const Destination output = Destination::of_group(y, bias, shape, phase, group);
        if constexpr (CHANNELS_LAST) return {images, filters(group, phase), output, place, 0, depth};
        else return {filters(group, phase), images, output, place, 0, depth};
    }

    __device__ Filters filters(int group, const Phase<TRANSPOSED>& phase) const {
        const int runs = shape.taps() * runs_of<T>(TRANSPOSED ? shape.k : shape.c);
        if constexpr (TRANSPOSED) return {{weight + group * shape.c * runs, shape, phase}};
        else return {{weight + group * shape.k * runs, shape.k, runs, runs}};
    }
};

// dweight = dy' x patches, for each group. The sum runs over all pixels, so it is cut into parts of `span` of them.
// Each goes to `partial`, which is [parts, groups, k, taps, padded c].
template <typename T> struct WeightProduct {
    using Left = Factor<T, Stored<T>, false>;
    using Right = Factor<T, Patches<T, false>, false>;

    const Pack<T>*x, *dy;
    Wide<T>* partial;
    Shape<int> shape;
    int span;

    __device__ WeightProduct(const Pack<T>* x, const Pack<T>* dy, Wide<T>* partial, const Shape<int>& shape, bool transposed, int span)
        : x(transposed ? dy : x), dy(transposed ? x : dy), partial(partial), shape(shape.reversed_if(transposed)), span(span) {}

    __device__ __forceinline__ Task<Left, Right, Output<Wide<T>, Wide<T>>> task(unsigned number, int height, int width) const {
        const int x_runs = runs_of<T>(shape.c), dy_runs = runs_of<T>(shape.k);
        const int columns = shape.taps() * x_runs * RUN<T>, pixels = shape.n * shape.out_pixels();
        const TilePlace place = place_tile(number, shape.k, columns, height, width);
        const int group = int(place.z) % shape.groups, first = int(place.z) / shape.groups * span;
        return {{{dy + group * dy_runs, pixels, dy_runs, shape.groups * dy_runs}},
                {{x + group * x_runs, shape, Phase<false>(shape, 0)}},
                part_output(partial, place.z, shape.k, columns), place, first, first + min(span, pixels - first)};
    }
};

// Adds up N neighbours of each part. The rows of a block of 256 threads share the parts out, and the first row gets the
// sums. The order is fixed, so every run gives the same bits.
template <int N, typename Sum> __device__ inline Pack<Sum, N> add_parts(const Sum* partial, unsigned first, unsigned count, int parts) {
    __shared__ Pack<Sum, N> of_thread[256];
    Pack<Sum, N> sums{};
    const auto add = [&](const Pack<Sum, N> terms) {
#pragma unroll
        for (int i = 0; i < N; ++i) sums.at[i] += terms.at[i];
    };
    if (first < count) {
#pragma unroll 4
        for (int part = threadIdx.y; part < parts; part += blockDim.y) add(load_whole<N>(partial + Size(part) * count + first));
    }
    if (blockDim.y == 1) return sums;
    of_thread[threadIdx.y * blockDim.x + threadIdx.x] = sums;
    __syncthreads();
    for (int row = 1; threadIdx.y == 0 && row < blockDim.y; ++row) add(of_thread[row * blockDim.x + threadIdx.x]);
    return sums;
}

// The last launch of a weight gradient. A thread has up to four channels.
template <typename Out, typename ELEMENT, bool CHANNELS_LAST>
__global__ void sum_weight_parts(const Wide<Out>* partial, Out* dweight, CONV_SIZES(int), bool transposed, int parts) {
    constexpr int N = RUN<ELEMENT> > 4 ? 4 : RUN<ELEMENT>;
    const Shape<int> shape = Shape<int> CONV_SHAPE.reversed_if(transposed);
    const unsigned padded = runs_of<ELEMENT>(shape.c) * RUN<ELEMENT>, taps = shape.taps(), count = groups * shape.k * taps * padded;
    const unsigned first = thread_in_grid() * N, channel = first % padded;
    const auto sums = add_parts<N>(partial, first, count, parts);
    if (threadIdx.y > 0 || first >= count) return;
    Pack<Out, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.at[i] = Out(sums.at[i]);
    Out* to = dweight + Planes<CHANNELS_LAST>{shape.c, taps}.offset(first / padded / taps, channel, first / padded % taps);
    if (CHANNELS_LAST || taps == 1) return store_pack(to, shape.c - int(channel), shape.c % N == 0, pack);
#pragma unroll
    for (int i = 0; i < N; ++i)
        if (channel + i < shape.c) to[i * taps] = pack.at[i];
}
