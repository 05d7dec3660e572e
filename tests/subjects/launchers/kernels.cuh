// Kernels for rmsnorm that the launchers in this folder share.
#pragma once

#include <cuda_runtime.h>

namespace rms {

struct Rows {
    const float* x;
    float* y;
    int count, length;
    float eps;
    const float* weight;

    __host__ __device__ size_t start(int row) const { return size_t(row) * length; }
    __device__ float square(int row, int col) const { return __fmul_rn(x[start(row) + col], x[start(row) + col]); }
};

__device__ inline void scale_row(const Rows& rows, int row, float squares) {
    const float rstd = rsqrtf(squares / rows.length + rows.eps);
    for (int col = threadIdx.x; col < rows.length; col += blockDim.x)
        rows.y[rows.start(row) + col] = rows.x[rows.start(row) + col] * rstd * rows.weight[col];
}

// The sums must start at zero.
__global__ void add_squares(Rows rows, float* sums) {
    for (int row = blockIdx.x; row < rows.count; row += gridDim.x) {
        float sum = 0;
        for (int col = threadIdx.x; col < rows.length; col += blockDim.x) sum += rows.square(row, col);
        atomicAdd(&sums[row], sum);
    }
}

__global__ void scale(Rows rows, const float* sums) {
    for (int row = blockIdx.x; row < rows.count; row += gridDim.x) scale_row(rows, row, sums[row]);
}

// A block for each row, with a float of dynamic shared memory for each column.
__global__ void __launch_bounds__(256) staged(Rows rows) {
    extern __shared__ float squares[];
    for (int col = threadIdx.x; col < rows.length; col += blockDim.x) squares[col] = rows.square(blockIdx.x, col);
    for (int left = rows.length; __syncthreads(), left > 1; left = (left + 1) / 2)
        for (int col = threadIdx.x; col < left / 2; col += blockDim.x) squares[col] += squares[left - 1 - col];
    scale_row(rows, blockIdx.x, squares[0]);
}

}  // namespace rms
