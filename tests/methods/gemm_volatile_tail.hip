// A tree sum whose last steps rely on volatile accesses within one wave.

// op: gemm
// grid: n, m
// block: 64
__global__ void gemm(const float* a, const float* b, float* c, int n, int k) {
    __shared__ float parts[64];
    int self = threadIdx.x;
    float sum = 0;
    for (int i = self; i < k; i += 64) sum += a[blockIdx.y * k + i] * b[i * n + blockIdx.x];
    parts[self] = sum;
    __syncthreads();
    volatile float* shared = parts;
    if (self < 32)
        for (int apart = 32; apart > 0; apart /= 2) shared[self] += shared[self + apart];
    if (self == 0) c[blockIdx.y * n + blockIdx.x] = parts[0];
}
