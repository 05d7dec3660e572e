#include <cuda_runtime.h>

__global__ void by_rows(const float* x, float* y, int outer, int length, int covered) {
    const long long row = blockIdx.x * 8ll + threadIdx.x;
    if (row >= outer) return;
    x += row * length, y += row * length;
    float top = -INFINITY;
    double total = 0;
    for (int at = 0; at < length; ++at) top = fmaxf(top, x[at]);
    for (int at = 0; at < length; ++at) total += expf(x[at] - top);
    for (int at = 0; at < covered; ++at) y[at] = expf(x[at] - top) / total;
}

// op: softmax
void softmax(const float* x, float* y, int outer, int length) {
    int blocks = (outer + 7) / 8, covered = length;
    by_rows<<<blocks, 8>>>(x, y, outer, length, covered);
}
