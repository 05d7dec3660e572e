#include <cstdio>
#include <cuda_runtime.h>

__global__ void clear(float* out) { out[threadIdx.x] = 0; }

template <int THREADS, typename T> __global__ void flip(const T* in, T* out, int height, int width) {
    for (int col = threadIdx.x; col < width; col += THREADS) out[col * height + blockIdx.x] = in[blockIdx.x * width + col];
}

int main() {
    clear<<<1, 32>>>(nullptr);
    std::puts("done");
}
