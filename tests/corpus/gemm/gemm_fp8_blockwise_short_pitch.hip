// Scales for 1 x 128 of A and 128 x 128 of B. Each term is scaled by itself, and the lanes of a wave share a sum.
// op: gemm
// types: e4m3->f32
// scales: block tile
// requires: trans_b == 1
// grid: m * n
// block: 4
__global__ void blockwise(const __hip_fp8_e4m3* a, const __hip_fp8_e4m3* b, float* c, const float* scale_a,
                          const float* scale_b, int m, int n, int k) {
    const int row = blockIdx.x / n, col = blockIdx.x % n, blocks = k / 128;
    float sum = 0;
    for (int i = threadIdx.x; i < k; i += 4) {
        const float left = float(a[row * k + i]) * scale_a[row * blocks + i / 128];
        const float right = float(b[col * k + i]) * scale_b[col / 128 * blocks + i / 128];
        sum += left * right;
    }
    for (int by = 2; by > 0; by /= 2) sum += __shfl_xor(sum, by, 4);
    if (threadIdx.x == 0) c[blockIdx.x] = sum;
}
