// One wave for each 16 x 16 tile, on MI300's matrix cores.
// op: gemm
// types: e4m3fnuz->bf16
// requires: arch == gfx942
// requires: trans_b == 1 and m % 16 == 0 and n % 16 == 0 and k % 32 == 0
// grid: m / 16, n / 16
// block: 64
typedef float Four __attribute__((ext_vector_type(4)));

__global__ void tile(const long* a, const long* b, __hip_bfloat16* c, const float* scale_a, const float* scale_b, int m, int n, int k) {
    const int line = threadIdx.x % 16, run = threadIdx.x / 16, row = blockIdx.x * 16, col = blockIdx.y * 16, words = k / 8;
    Four sums = {};
    for (int word = run; word < words; word += 4)
        sums = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a[(row + line) * words + word], b[(col + line) * words + word], sums, 0, 0, 0);
    for (int i = 0; i < 4; ++i) c[(row + 4 * run + i) * n + col + line] = sums[i] * *scale_a * *scale_b;
}
