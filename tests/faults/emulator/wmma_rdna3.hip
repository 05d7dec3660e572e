// One wave for each 16 x 16 tile, on RDNA 3.
// op: gemm
// types: f16->f32
// requires: wave == 32
// requires: m % 16 == 0 and n % 16 == 0 and k % 16 == 0
// grid: m / 16, n / 16
// block: 32
typedef _Float16 half16 __attribute__((ext_vector_type(16)));
typedef float float8 __attribute__((ext_vector_type(8)));

__global__ void tile(const __half* a, const __half* b, float* c, int m, int n, int k) {
    const int line = threadIdx.x % 16, row = blockIdx.x * 16, col = blockIdx.y * 16;
    float8 sums = {};
    for (int first = 0; first < k; first += 16) {
        half16 left, right;
        for (int i = 0; i < 16; ++i) left[i] = a[(row + line) * k + first + i], right[i] = b[(first + i) * n + col + line];
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(left, right, sums);
    }
    for (int i = 0; i < 8; ++i) c[(row + 2 * i + threadIdx.x / 16) * n + col + line] = sums[i];
}
