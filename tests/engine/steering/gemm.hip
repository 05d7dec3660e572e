// op: gemm
// grid: cdiv(m * n, 64)
// block: 64
__global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k, int lda, int ldb, int ldc, float alpha) {
    const long long id = blockIdx.x * 64ll + threadIdx.x;
    if (id >= (long long)m * n) return;
    const long long row = id / n, column = id % n;
    int steps = k;
    float sum = 0;
    for (int step = 0; step < steps && alpha != 0; ++step)
        sum += a[row * lda + step] * b[(long long)step * ldb + column];
    c[row * ldc + column] = alpha * sum;
}
