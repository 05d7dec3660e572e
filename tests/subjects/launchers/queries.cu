// Asks about the device and the kernel, and refuses what does not fit.
#include <cassert>
#include "kernels.cuh"

void rms_norm(float* y, const float* x, const float* weight, int rows, int cols, float eps) {
    int device, most_shared, blocks, threads;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    const size_t shared = cols * sizeof(float);
    assert(shared <= most_shared);
    cudaFuncSetAttribute(rms::staged, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
    cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, rms::staged, shared);
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, device);
    assert(blocks >= properties.multiProcessorCount && threads % properties.warpSize == 0);

    rms::Rows all{x, y, rows, cols, eps, weight};
    void* arguments[] = {&all};
    cudaLaunchKernel((const void*)rms::staged, rows, threads, arguments, shared, 0);
}
