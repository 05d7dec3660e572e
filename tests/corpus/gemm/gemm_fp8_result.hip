// e4m3 times e5m2, with a GELU, back to e4m3.
// op: gemm
// activation: gelu_tanh
// grid: cdiv(m * n, 64)
// block: 64
#include <cuda_fp8.h>

__global__ void requantise(const __nv_fp8_e4m3* a, const __nv_fp8_e5m2* b, __nv_fp8_e4m3* d, const float* scale_a,
                           const float* scale_b, const float* scale_d, const float* bias, int m, int n, int k) {
    const int id = blockIdx.x * 64 + threadIdx.x, row = id / n, col = id % n;
    if (row >= m) return;
    float sum = 0;
    for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[i * n + col]);
    const float z = *scale_a * *scale_b * sum + bias[col];
    const float gate = 0.5f + 0.5f * tanhf(0.7978845608f * (z + 0.044715f * z * z * z));
    d[id] = __nv_fp8_e4m3(z * gate * *scale_d);
}
