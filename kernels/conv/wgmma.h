// Implicit gemms in f16 and bf16 on Hopper, with gemm's ring of stages and its warpgroup tile.
//
// A block stays on its multiprocessor and takes one task after another. The bulk copy engine cannot gather, so all of
// the first warpgroup fills the stages, by cp.async. Each further warpgroup multiplies 64 rows of the tile.
#pragma once

#include "../gemm/warpgroup_tile.h"
#include "products.h"

// A thread's part in filling one factor's LINES x 64 of each stage. That is boxes of 64 rows of 8 runs, swizzled.
// The thread has one run of every 16th row: each row is a line if the factor runs along k, and otherwise a depth.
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
#pragma unroll
        for (int j = 0; j < OWN_DEPTHS; ++j) {
            const Spot depth = factor.depth(first_depth + (ALONG_K ? 8 * run() : row() + 16 * j));
#pragma unroll
            for (int i = 0; i < OWN_LINES; ++i)
                copy(own + (ALONG_K ? 16 * i : 64 * i + 16 * j) * 128, factor.address(lines[i], depth), factor.has(lines[i], depth));
        }
    }

    // Neighbouring taps read the same pixels, so patches go through the L1 cache.
    __device__ __forceinline__ static void copy(unsigned to, const void* from, bool exists) {
        if constexpr (Factor::IS_READ_AGAIN) asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
        else asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
    }
};

// Stores a warpgroup's 64 rows. Each warp passes 16 x 64 sums at a time through its outbox, so that a lane gets eight
// neighbours in a row. The places in the outbox are swizzled against bank conflicts.
template <typename Tile, int COUNT, typename Destination>
__device__ __forceinline__ void store_in_runs(const Destination& output, const float (&sums)[COUNT], int first_row, int first_col) {
    const int warp = threadIdx.x / 32 - 4, lane = threadIdx.x % 32;
    float4* outbox = static_cast<float4*>(__cvta_shared_to_generic(Tile::ring() + Tile::RING + warp * Tile::OUTBOX));
    const auto quad = [&](int row, int run, int half) {
        const int swizzled = run ^ row % 8;
        return outbox + row * 16 + swizzled * 2 + (half ^ swizzled / 4);
    };
#pragma unroll
    for (int box = 0; box < COUNT / 32; ++box) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < 32; i += 2)
            reinterpret_cast<float2*>(quad(lane / 4 + i / 2 % 2 * 8, i / 4, lane % 4 / 2))[lane % 2] = {sums[32 * box + i], sums[32 * box + i + 1]};
        __syncwarp();
#pragma unroll 2
        for (int row = lane / 8; row < 16; row += 4) {
            const float4 low = *quad(row, lane % 8, 0), high = *quad(row, lane % 8, 1);
            const float values[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
            output.store(first_row + warp * 16 + row, first_col + 64 * box + lane % 8 * 8, values);
        }
    }
}

template <typename T, int HEIGHT, int WIDTH, typename Product> __device__ __forceinline__ void run_tasks(const Product& product, unsigned tasks) {
    using Left = typename Product::Left;
    using Right = typename Product::Right;
    using Tile = WarpgroupTile<T, Left::ALONG_K, Right::ALONG_K, HEIGHT, WIDTH, false>;
    typename Tile::Ring stages;
    stages.open(128);

    if (threadIdx.x < 128) {
        if (HEIGHT == 128 && WIDTH == 256) asm volatile("setmaxnreg.dec.sync.aligned.u32 136;");
        for (unsigned number = blockIdx.x; number < tasks; number += gridDim.x) {
            const auto task = product.task(number, HEIGHT, WIDTH);
            const StageFiller<T, Left, HEIGHT> left(task.left, task.place.row);
            const StageFiller<T, Right, WIDTH> right(task.right, task.place.col);
            for (int depth = task.first; depth < task.end; depth += 64, stages.advance()) {
                stages.await_free();
                left.fill(stages.address(), depth);
                right.fill(stages.address() + HEIGHT * 128, depth);
                asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(stages.full(stages.stage)) : "memory");
            }
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
    } else {
        if (HEIGHT == 128 && WIDTH == 256) asm volatile("setmaxnreg.inc.sync.aligned.u32 184;");
        for (unsigned number = blockIdx.x; number < tasks; number += gridDim.x) {
            const auto task = product.task(number, HEIGHT, WIDTH);
            typename Tile::Sums sums = {};
            if (task.first < task.end) Tile::template multiply<true>(stages, sums, (task.end - task.first + 63) / 64);
            store_in_runs<Tile>(task.output, sums, task.place.row, task.place.col);
        }
    }
}

template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1)
convolve_tiles(const T* x, const T* weight, const Out* bias, Out* y, const char* workspace, CONV_SIZES(int), bool with_bias,
               int x_runs, int weight_runs, int most_pixels, int tasks) {
    run_tasks<T, HEIGHT, WIDTH>(ImageProduct<T, Out, TRANSPOSED, CHANNELS_LAST>{
        runs_in(x, workspace, 0, x_runs), runs_in(weight, workspace, x_runs, weight_runs), with_bias ? bias : nullptr, y, CONV_SHAPE, most_pixels}, tasks);
}

template <typename T, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1)
correlate_tiles(const T* x, const T* dy, const char* workspace, float* partial, CONV_SIZES(int), bool transposed, int x_runs, int dy_runs, int span, int tasks) {
    run_tasks<T, HEIGHT, WIDTH>(WeightProduct<T>(runs_in(x, workspace, 0, x_runs), runs_in(dy, workspace, x_runs, dy_runs), partial, CONV_SHAPE, transposed, span), tasks);
}
