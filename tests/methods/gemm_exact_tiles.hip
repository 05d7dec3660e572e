// No guards at all: the header promises whole tiles, and the caller a finite C.

// op: gemm
// requires: m % 32 == 0 and n % 32 == 0 and k % 8 == 0
// assume: finite-output
// grid: n / 32, m / 32
// block: 128
__global__ void gemm(int m, int n, int k, float alpha, const float* a, const float* b, float beta, float* c) {
    __shared__ float left[32 * 8], right[8 * 32];
    int col = threadIdx.x % 32, first = threadIdx.x / 32 * 8;
    a += blockIdx.y * 32 * k, b += blockIdx.x * 32, c += blockIdx.y * 32 * n + blockIdx.x * 32;
    float sums[8] = {};
    for (int step = 0; step < k; step += 8) {
        for (int at = threadIdx.x; at < 256; at += 128) {
            left[at] = a[at / 8 * k + step + at % 8];
            right[at] = b[(step + at / 32) * n + at % 32];
        }
        __syncthreads();
        for (int i = 0; i < 8; ++i)
            for (int row = 0; row < 8; ++row) sums[row] += left[(first + row) * 8 + i] * right[i * 32 + col];
        __syncthreads();
    }
    for (int row = 0; row < 8; ++row) c[(first + row) * n + col] = alpha * sums[row] + beta * c[(first + row) * n + col];
}
