// hipBLASLt's conventions: column-major, with a bias for each row.
// op: gemm
// types: f16 f32
// layout: col
// activation: gelu
// grid: cdiv(m * n, 64)
// block: 64
template <typename T>
__global__ void fused(const T* bias, const T* a, const T* b, T* c, int m, int n, int k, float alpha, float beta) {
    const int id = blockIdx.x * 64 + threadIdx.x, row = id % m, col = id / m;
    if (col >= n) return;
    float z = float(bias[row]);
    for (int i = 0; i < k; ++i) z += alpha * float(a[i * m + row]) * float(b[col * k + i]);
    if (beta != 0) z += beta * float(c[id]);
    c[id] = z * 0.5f * erfcf(-0.70710678f * z);
}
