// op: gemm
// grid: cdiv(m * n, 64)
// block: 64
#include <cstdint>

__global__ void igemm(const int8_t* a, const int8_t* b, int32_t* c, int m, int n, int k, int alpha, int beta) {
    int id = blockIdx.x * 64 + threadIdx.x;
    if (id >= m * n) return;
    int sum = 0;
    for (int i = 0; i < k; ++i) sum += a[id / n * k + i] * b[i * n + id % n];
    c[id] = alpha * sum + beta * c[id];
}
