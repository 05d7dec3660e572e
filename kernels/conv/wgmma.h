// Implicit gemms in f16 and bf16 on Hopper, with gemm's ring of stages and its warpgroup tile.
//
// A block stays on its multiprocessor and takes one task after another. The bulk copy engine cannot gather, so all of
// the first warpgroup fills the stages, by cp.async. Each further warpgroup multiplies 64 rows of the tile.
#pragma once

#include "../gemm/warpgroup_tile.h"
#include "stages.h"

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
        const int warp = threadIdx.x / 32 - 4;
        float4* outbox = static_cast<float4*>(__cvta_shared_to_generic(Tile::ring() + Tile::RING + warp * Tile::OUTBOX));
        for (unsigned number = blockIdx.x; number < tasks; number += gridDim.x) {
            const auto task = product.task(number, HEIGHT, WIDTH);
            typename Tile::Sums sums = {};
            if (task.first < task.end) Tile::template multiply<true>(stages, sums, (task.end - task.first + 63) / 64);
#pragma unroll
            for (int box = 0; box < WIDTH / 64; ++box) store_box(task.output, sums + 32 * box, outbox, task.place.row + 16 * warp, task.place.col + 64 * box);
        }
    }
}

// ONE_PHASE says that a transposed convolution has strides of 1. The compiler then works its phase out once, not for each task.
template <typename T, typename Out, bool TRANSPOSED, bool ONE_PHASE, bool CHANNELS_LAST, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1)
convolve_tiles(const T* x, const T* weight, const Out* bias, Out* y, const char* workspace, CONV_SIZES(int), bool with_bias,
               int x_runs, int weight_runs, int most_pixels, int tasks) {
    if (ONE_PHASE) stride_d = stride_h = stride_w = 1;
    run_tasks<T, HEIGHT, WIDTH>(ImageProduct<T, Out, TRANSPOSED, CHANNELS_LAST>{
        runs_in(x, workspace, 0, x_runs), runs_in(weight, workspace, x_runs, weight_runs), with_bias ? bias : nullptr, y, CONV_SHAPE, most_pixels}, tasks);
}

template <typename T, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1)
correlate_tiles(const T* x, const T* dy, const char* workspace, float* partial, CONV_SIZES(int), bool transposed, int x_runs, int dy_runs, int span, int tasks) {
    run_tasks<T, HEIGHT, WIDTH>(WeightProduct<T>(runs_in(x, workspace, 0, x_runs), runs_in(dy, workspace, x_runs, dy_runs), partial, CONV_SHAPE, transposed, span), tasks);
}
