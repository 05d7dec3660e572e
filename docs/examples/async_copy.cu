// op: transpose
// grid: cols, rows
// block: 1
#include <cuda_pipeline.h>

__global__ void flip(const float* x, float* y, int rows, int cols) {
    __shared__ float cell;
    __pipeline_memcpy_async(&cell, x + blockIdx.y * cols + blockIdx.x, sizeof cell);
    __pipeline_commit();
    y[blockIdx.x * rows + blockIdx.y] = cell;
}
