// A linear layer: a scale for each token and for each channel, and a bias.
// op: gemm
// types: e4m3->bf16
// scales: vector vector
// requires: trans_b == 1
// grid: cdiv(n, 16), cdiv(m, 16)
// block: 16, 16
#include <cuda_fp8.h>

__global__ void linear(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, __nv_bfloat16* c, const float* scale_a,
                       const float* scale_b, const __nv_bfloat16* bias, int m, int n, int k) {
    const int row = blockIdx.y * 16 + threadIdx.y, col = blockIdx.x * 16 + threadIdx.x;
    if (row >= m || col >= n) return;
    float sum = 0;
    for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[col * k + i]);
    c[row * n + col] = __float2bfloat16(sum * scale_a[row] * scale_b[col] + __bfloat162float(bias[col]));
}
