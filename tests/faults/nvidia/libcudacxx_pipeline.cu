// Each block stages one row in shared memory through a cuda::pipeline.

// op: transpose
// requires: cols == 32
// grid: rows
// block: 32
#include <cooperative_groups.h>
#include <cuda/pipeline>

__global__ void by_row(const float* x, float* y, int rows, int cols) {
    __shared__ float row[32];
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
    auto block = cooperative_groups::this_thread_block();
    auto pipeline = cuda::make_pipeline(block, &state);
    pipeline.producer_acquire();
    cuda::memcpy_async(block, row, x + blockIdx.x * cols, sizeof row, pipeline);
    pipeline.producer_commit();
    pipeline.consumer_wait();
    const int col = 31 - threadIdx.x;
    y[col * rows + blockIdx.x] = row[col];
    pipeline.consumer_release();
}
