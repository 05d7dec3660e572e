// Reads its sums back, works on them on the host, and sends them to an allocation and to a variable of the device.
#include <vector>
#include "kernels.cuh"

__constant__ float epsilon;

__global__ void scale_by(rms::Rows rows, const float* means) {
    rows.eps = epsilon;
    rms::scale_row(rows, blockIdx.x, means[blockIdx.x] * rows.length);
}

void rms_norm(float* y, const float* x, const float* weight, int rows, int cols, float eps) {
    const size_t bytes = rows * sizeof(float);
    float *sums, *on_host, *result;
    cudaMalloc(&sums, bytes);
    cudaMalloc(&result, bytes * cols);
    cudaMallocHost(&on_host, bytes);
    cudaMemset(sums, 0, bytes);
    const rms::Rows all{x, result, rows, cols, 0, weight};
    rms::add_squares<<<rows, 32>>>(all, sums);
    cudaMemcpyAsync(on_host, sums, bytes, cudaMemcpyDeviceToHost);
    cudaDeviceSynchronize();

    std::vector<float> means;
    for (int row = 0; row < rows; ++row) means.push_back(on_host[row] / cols);
    cudaMemcpy(sums, means.data(), bytes, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(epsilon, &eps, sizeof eps);
    scale_by<<<rows, 32>>>(all, sums);
    cudaMemcpy(y, result, bytes * cols, cudaMemcpyDeviceToDevice);
    cudaFreeHost(on_host);
    cudaFree(result);
    cudaFree(sums);
}
