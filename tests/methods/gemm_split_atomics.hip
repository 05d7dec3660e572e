// Split k, with f32 atomics onto an output that an earlier launch has scaled.

// op: gemm
// launch: scale
// grid: cdiv(m * n, 64)
// block: 64
// launch: accumulate
// grid: cdiv(m * n, 64), 3
// block: 64
__global__ void scale(float* c, int m, int n, float beta) {
    int id = blockIdx.x * 64 + threadIdx.x;
    if (id < m * n) c[id] = beta == 0 ? 0.0f : beta * c[id];
}

__global__ void accumulate(const float* a, const float* b, float* c, int m, int n, int k, float alpha) {
    int id = blockIdx.x * 64 + threadIdx.x;
    if (id >= m * n) return;
    float sum = 0;
    for (int i = blockIdx.y; i < k; i += 3) sum += a[id / n * k + i] * b[i * n + id % n];
    atomicAdd(c + id, alpha * sum);
}
