// Decodes MI300's e4m3 with integer arithmetic.
// op: gemm
// types: e4m3fnuz->f16
// grid: cdiv(m * n, 64)
// block: 64
__device__ float decode(int code) {
    const int exponent = code >> 3 & 15, fraction = code & 7;
    const float magnitude = ldexpf(8 + fraction, exponent - 11);
    return code >= 128 ? -magnitude : magnitude;
}

__global__ void by_hand(const uint8_t* a, const uint8_t* b, __half* c, int m, int n, int k) {
    const int id = blockIdx.x * 64 + threadIdx.x, row = id / n, col = id % n;
    if (row >= m) return;
    float sum = 0;
    for (int i = k - 1; i >= 0; --i) sum += decode(a[row * k + i]) * decode(b[i * n + col]);
    c[id] = sum;
}
