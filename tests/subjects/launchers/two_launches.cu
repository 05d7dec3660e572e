// An allocation, a memset, struct arguments, offset pointers and error checks.
#include "kernels.cuh"

#define CHECK(call)                                 \
    do {                                            \
        const cudaError_t error = (call);           \
        if (error != cudaSuccess) return error;     \
    } while (0)

cudaError_t rms_norm(float* y, const float* x, const float* weight, int rows, int cols, float eps, cudaStream_t stream) {
    float* sums;
    CHECK(cudaMalloc(&sums, rows * sizeof(float)));
    CHECK(cudaMemsetAsync(sums, 0, rows * sizeof(float), stream));
    const rms::Rows all{x, y, rows, cols, eps, weight};
    rms::add_squares<<<rows, 32, 0, stream>>>(all, sums);
    CHECK(cudaGetLastError());
    for (int first = 0; first < rows; first += (rows + 1) / 2) {
        const rms::Rows part{x + all.start(first), y + all.start(first), min(rows - first, (rows + 1) / 2), cols, eps, weight};
        rms::scale<<<part.count, 32, 0, stream>>>(part, sums + first);
    }
    return cudaFree(sums);
}
