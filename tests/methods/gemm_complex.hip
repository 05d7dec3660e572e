// op: gemm
// grid: cdiv(m * n, 64)
// block: 64
#include <hip/hip_complex.h>

__global__ void cgemm(const hipFloatComplex* a, const hipFloatComplex* b, hipFloatComplex* c, int m, int n, int k,
                      int trans_a, hipFloatComplex alpha, hipFloatComplex beta) {
    int id = blockIdx.x * 64 + threadIdx.x, row = id / n;
    if (row >= m) return;
    hipFloatComplex sum = make_hipFloatComplex(0, 0);
    for (int i = 0; i < k; ++i) {
        hipFloatComplex left = trans_a ? a[i * m + row] : a[row * k + i];
        sum = hipCfmaf(trans_a == 2 ? hipConjf(left) : left, b[i * n + id % n], sum);
    }
    sum = hipCmulf(alpha, sum);
    c[id] = beta.x == 0 && beta.y == 0 ? sum : hipCfmaf(beta, c[id], sum);
}
