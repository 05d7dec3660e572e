// Implicit gemms in f16 and bf16 on NVIDIA's tensor cores from Ampere on, with gemm's warp tile. A block has one task.
//
// Four warps share a tile of 128 x 128, a quarter each. All threads gather slices into three stages of shared memory.
#pragma once

#include "../gemm/warp_tile.h"
#include "stages.h"

template <typename T, typename Product> __device__ __forceinline__ void run_task(const Product& product) {
    using Left = typename Product::Left;
    using Right = typename Product::Right;
    constexpr int BOX = 8192, STAGE = 4 * BOX, STAGES = 3;
    extern __shared__ __align__(128) char stages[];
    const auto task = product.task(blockIdx.x, 128, 128);
    const StageFiller<T, Left, 128> left(task.left, task.place.row);
    const StageFiller<T, Right, 128> right(task.right, task.place.col);
    const int slices = (task.end - task.first + 63) / 64, warp = threadIdx.x / 32;
    const auto stage_of = [&](int slice) { return unsigned(__cvta_generic_to_shared(stages)) + slice % STAGES * STAGE; };

    const auto request = [&](int slice) {
        if (slice < slices) left.fill(stage_of(slice), task.first + 64 * slice), right.fill(stage_of(slice) + 2 * BOX, task.first + 64 * slice);
        asm volatile("cp.async.commit_group;");
    };

    float sums[4][8][4] = {};
#pragma unroll 1
    for (int slice = 0; slice < STAGES - 1; ++slice) request(slice);
    for (int slice = 0; slice < slices; ++slice) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();  // This slice has arrived, and everyone is done with the stage that the next request takes.
        request(slice + STAGES - 1);
        multiply_slices<T, Slice<Left::ALONG_K, 64>, Slice<Right::ALONG_K, 64>>(sums, stage_of(slice) + warp / 2 * BOX, 0, stage_of(slice) + (2 + warp % 2) * BOX, 0);
    }

    __syncthreads();  // The first stage becomes the outboxes.
#pragma unroll
    for (int i = 0; i < 4; ++i)
        store_box(task.output, sums[i][0], reinterpret_cast<float4*>(stages) + warp * 256, task.place.row + warp / 2 * 64 + 16 * i, task.place.col + warp % 2 * 64);
}

template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST>
__global__ void __launch_bounds__(128, 2)
convolve_tiles(const T* x, const T* weight, const Out* bias, Out* y, const char* workspace, CONV_SIZES(int), bool with_bias,
               int x_runs, int weight_runs, int most_pixels) {
    run_task<T>(ImageProduct<T, Out, TRANSPOSED, CHANNELS_LAST>{
        runs_in(x, workspace, 0, x_runs), runs_in(weight, workspace, x_runs, weight_runs), with_bias ? bias : nullptr, y, CONV_SHAPE, most_pixels});
}

template <typename T>
__global__ void __launch_bounds__(128, 2)
correlate_tiles(const T* x, const T* dy, const char* workspace, Wide<T>* partial, CONV_SIZES(int), bool transposed, int x_runs, int dy_runs, int span) {
    run_task<T>(WeightProduct<T>(runs_in(x, workspace, 0, x_runs), runs_in(dy, workspace, x_runs, dy_runs), partial, CONV_SHAPE, transposed, span));
}
