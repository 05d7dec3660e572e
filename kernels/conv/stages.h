// What the implicit gemms on NVIDIA's tensor cores share: gathering into shared memory, and storing through it.
#pragma once

#include "products.h"

// The part of one of 128 threads in filling one factor's LINES x 64 of each stage. That is boxes of 64 rows of
// 8 runs, swizzled. The thread has one run of every 16th row. A row is a line if the factor runs along k, or else a depth.
template <typename T, typename Factor, int LINES> struct StageFiller {
    static constexpr bool ALONG_K = Factor::ALONG_K;
    static constexpr int OWN_LINES = ALONG_K ? LINES / 16 : LINES / 64, OWN_DEPTHS = ALONG_K ? 1 : 4;

    const Factor& factor;
    Spot lines[OWN_LINES];

    __device__ static int row() { return threadIdx.x / 8; }
    __device__ static int run() { return threadIdx.x % 8; }

    __device__ __forceinline__ StageFiller(const Factor& factor, int first_line) : factor(factor) {
#pragma unroll
        for (int i = 0; i < OWN_LINES; ++i) lines[i] = factor.line(first_line + (ALONG_K ? row() + 16 * i : 64 * i + 8 * run()));
    }

    __device__ __forceinline__ void fill(unsigned boxes, int first_depth) const {
        const unsigned own = boxes + row() * 128 + (run() ^ row() % 8) * 16;
        // The eight threads of a row need the same depths, so each looks up one and passes it on.
        const Spot looked_up = factor.depth(first_depth + (ALONG_K ? 8 * run() : row() + 16 * (run() % OWN_DEPTHS)));
#pragma unroll
        for (int j = 0; j < OWN_DEPTHS; ++j) {
            const Spot depth = ALONG_K ? looked_up : from_neighbour(looked_up, j);
#pragma unroll
            for (int i = 0; i < OWN_LINES; ++i)
                copy(own + (ALONG_K ? 16 * i : 64 * i + 16 * j) * 128, factor.address(lines[i], depth), factor.has(lines[i], depth));
        }
    }

    __device__ __forceinline__ static Spot from_neighbour(const Spot& own, int neighbour) {
        const auto shuffled = [&](unsigned value) { return __shfl_sync(~0u, value, neighbour, 8); };
        Spot spot{shuffled(own.exists) != 0, shuffled(own.offset)};
#pragma unroll
        for (int i = 0; i < 3; ++i)
            if (Factor::IS_PATCHES) spot.along[i] = shuffled(own.along[i]);
        return spot;
    }

    // Neighbouring taps read the same pixels, so patches go through the L1 cache.
    __device__ __forceinline__ static void copy(unsigned to, const void* from, bool exists) {
        if constexpr (Factor::IS_PATCHES) asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
        else asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
    }
};

// Stores 16 x 64 sums, which a warp holds as the tensor cores leave them. They pass through its outbox in shared memory,
// so that a lane gets eight neighbours in a row, or else two columns. The outbox is swizzled against bank conflicts.
template <typename Destination>
__device__ __forceinline__ void store_box(const Destination& output, const float* sums, float4* outbox, int first_row, int first_col) {
    const int lane = threadIdx.x % 32;
    const auto quad = [&](int row, int run, int half) {
        const int swizzled = run ^ row % 8;
        return outbox + row * 16 + swizzled * 2 + (half ^ swizzled / 4);
    };
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 32; i += 2) reinterpret_cast<float2*>(quad(lane / 4 + i / 2 % 2 * 8, i / 4, lane % 4 / 2))[lane % 2] = {sums[i], sums[i + 1]};
    __syncwarp();

    if constexpr (MAY_LACK_RUNS<Destination>) {
        if (!output.has_runs(8)) {
#pragma unroll 1
            for (int col = lane; col < 64; col += 32)
                output.template store_column<16>(first_row, first_col + col, [&](int row) { return reinterpret_cast<const float*>(quad(row, col / 8, col / 4 % 2))[col % 4]; });
            return;
        }
    }
#pragma unroll 2
    for (int row = lane / 8; row < 16; row += 4) {
        const float4 low = *quad(row, lane % 8, 0), high = *quad(row, lane % 8, 1);
        const float values[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
        output.store(first_row + row, first_col + lane % 8 * 8, values);
    }
}
