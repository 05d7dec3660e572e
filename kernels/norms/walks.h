// Two ways for a grid to go through a tensor so that each thread stays with its own channels, one for each layout.
//
// The tensor is `sets` times [images, c, spatial]: bnorm has one set of n images, and groupnorm n sets of one image.
// Each channel of a set is cut into `slices`. A reduction leaves one Part for each, as [sets, c, slices].
// A Walk has the thread's `set`, its first `channel`, its `count` of packs, and next(), which returns where one starts.
// Blocks have WALK_THREADS threads and a width that is a power of two. A walk `backwards` starts with what L2 still has.
#pragma once

#include "statistics.h"

constexpr int WALK_THREADS = 256;

// The headers keep each of these below 2^30, and images * spatial too. Dividing 64-bit numbers would take longer than the work.
struct Slicing { unsigned sets, images, c, spatial, slices; };

// NCHW. A row of the block takes one slice of one channel. A pack is PACK neighbouring pixels, and PACK divides `spatial`.
template <int PACK> struct PlaneWalk {
    static constexpr int N = PACK, CHANNELS = 1;
    unsigned set, channel, count;

    __device__ __forceinline__ PlaneWalk(Slicing shape, bool backwards) : spatial(shape.spatial), between_images(Size(shape.c - 1) * shape.spatial) {
        task = (backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x) * blockDim.y + threadIdx.y;
        set = task / shape.slices / shape.c;
        channel = task / shape.slices % shape.c;
        is_live = set < shape.sets;

        const unsigned packs = shape.images * spatial / N, span = (packs + shape.slices - 1) / shape.slices;
        const unsigned start = task % shape.slices * span, first = start + threadIdx.x, end = min(start + span, packs);
        count = is_live && first < end ? (end - first + blockDim.x - 1) / blockDim.x : 0;
        pixel = first * N % spatial;
        at = ((Size(set) * shape.images + first * N / spatial) * shape.c + channel) * spatial + pixel;
        pixel_step = blockDim.x * N % spatial;
        step = blockDim.x * N + blockDim.x * N / spatial * between_images;
    }

    __device__ __forceinline__ Size next() {
        const Size here = at;
        at += step;
        pixel += pixel_step;
        if (pixel >= spatial) {
            pixel -= spatial;
            at += between_images;
        }
        return here;
    }

    // Combines the threads' Parts into the slice's. All of the block must call it.
    template <typename Part> __device__ __forceinline__ void leave(const Part (&mine)[1], Part* parts) const {
        const Part part = reduce_row(mine[0]);
        if (is_live && threadIdx.x == 0) parts[task] = part;
    }

private:
    unsigned spatial;
    Size between_images, at, step;
    unsigned task, pixel, pixel_step;
    bool is_live;
};

// NHWC. A block takes a strip of at most WALK_THREADS channels, and its rows take pixels in turn. A pack is PACK channels, and PACK divides `c`.
template <int PACK> struct PixelWalk {
    static constexpr int N = PACK, CHANNELS = PACK;
    unsigned set, channel, count;

    __device__ __forceinline__ PixelWalk(Slicing shape, bool backwards) : shape(shape) {
        const unsigned strips = (shape.c / N + blockDim.x - 1) / blockDim.x, block = backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
        channel = (block % strips * blockDim.x + threadIdx.x) * N;
        slice = block / strips % shape.slices;
        set = block / strips / shape.slices;

        const unsigned pixels = shape.images * shape.spatial, first = slice * blockDim.y + threadIdx.y, apart = shape.slices * blockDim.y;
        count = channel < shape.c && first < pixels ? (pixels - first + apart - 1) / apart : 0;
        pixel = backwards ? first + (count - 1) * apart : first;
        pixel_step = backwards ? -int(apart) : int(apart);
    }

    // Which of the set's pixels next() will return.
    unsigned pixel;

    __device__ __forceinline__ Size next() {
        const Size here = (Size(set) * shape.images * shape.spatial + pixel) * shape.c + channel;
        pixel += pixel_step;
        return here;
    }

    // Combines the threads' Parts into the slice's. All of the block must call it.
    template <typename Part> __device__ __forceinline__ void leave(const Part (&mine)[N], Part* parts) const {
        __shared__ Part of_thread[N * WALK_THREADS];
        const unsigned width = blockDim.x * N, thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll
        for (int j = 0; j < N; ++j) of_thread[thread * N + j] = mine[j];
        __syncthreads();
        for (unsigned half = N * WALK_THREADS / 2; half >= width; half /= 2) {
            for (unsigned i = thread; i < half; i += WALK_THREADS) of_thread[i] = Part::combine(of_thread[i], of_thread[i + half]);
            __syncthreads();
        }
        const unsigned own_channel = channel - threadIdx.x * N + thread;
        if (thread < width && own_channel < shape.c) parts[(Size(set) * shape.c + own_channel) * shape.slices + slice] = of_thread[thread];
    }

private:
    Slicing shape;
    unsigned slice;
    int pixel_step;
};

template <bool CHANNELS_LAST, int N> using WalkOf = std::conditional_t<CHANNELS_LAST, PixelWalk<N>, PlaneWalk<N>>;

// Calls visit(batch) with arrays of what load() returns, until the walk ends. A batch's loads are all in flight at once.
template <int BATCH, typename Walk, typename Load, typename Visit> __device__ __forceinline__ void in_batches(const Walk& walk, Load load, Visit visit) {
    unsigned left = walk.count;
    for (; left >= BATCH; left -= BATCH) {
        decltype(load()) batch[BATCH];
#pragma unroll
        for (auto& loaded : batch) loaded = load();
        visit(batch);
    }
#pragma unroll 1
    for (; left > 0; --left) {
        const decltype(load()) batch[1] = {load()};
        visit(batch);
    }
}

// A row of the block combines `count` neighbouring Parts, and each of its threads gets the result. It is at most a wave wide.
template <typename Part> __device__ __forceinline__ Part combine_parts(const Part* parts, Size count) {
    Part part{};
    for (Size i = threadIdx.x; i < count; i += blockDim.x) part = Part::combine(part, parts[i]);
    return reduce_lanes(part, blockDim.x);
}
