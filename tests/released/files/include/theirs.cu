#include <cuda_runtime.h>

struct Arguments { const float* in; float* out; int height, width; };

__global__ void __launch_bounds__(1) their_kernel(Arguments p) {
    p.out[blockIdx.x * p.height + blockIdx.y] = p.in[blockIdx.y * p.width + blockIdx.x];
}
