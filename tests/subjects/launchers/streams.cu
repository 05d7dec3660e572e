// Sums on a stream of its own, and keeps its stream, its events and its memory from call to call.
#include "kernels.cuh"

void rms_norm(float* y, const float* x, const float* weight, int rows, int cols, float eps, cudaStream_t stream) {
    static cudaStream_t side;
    static cudaEvent_t started, summed;
    static float* sums;
    static int capacity;
    if (!side) {
        cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
        cudaEventCreateWithFlags(&started, cudaEventDisableTiming);
        cudaEventCreateWithFlags(&summed, cudaEventDisableTiming);
    }
    if (rows > capacity) {
        cudaFree(sums);
        cudaMalloc((void**)&sums, rows * sizeof(float));
        cudaMemsetAsync(sums, 0, rows * sizeof(float), stream);
        capacity = rows;
    }
    const rms::Rows all{x, y, rows, cols, eps, weight};
    cudaEventRecord(started, stream);
    cudaStreamWaitEvent(side, started);
    rms::add_squares<<<rows, 32, 0, side>>>(all, sums);
    cudaEventRecord(summed, side);
    cudaStreamWaitEvent(stream, summed);
    const cudaLaunchConfig_t launch{dim3(rows), dim3(32), 0, stream};
    cudaLaunchKernelEx(&launch, rms::scale, all, sums);
    cudaMemsetAsync(sums, 0, rows * sizeof(float), stream);  // For the next call.
}
