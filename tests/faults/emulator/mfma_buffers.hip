// C = A B' on MFMA. Buffer loads supply the zeros past the last row, and buffer stores drop what lies past it.
// op: gemm
// types: f16->f32
// requires: wave == 64
// requires: trans_b == 1 and n % 16 == 0 and k % 16 == 0
// grid: cdiv(m, 16), n / 16
// block: 64
using half4 = _Float16 __attribute__((ext_vector_type(4)));
using float4v = float __attribute__((ext_vector_type(4)));
using int4v = int __attribute__((ext_vector_type(4)));

__device__ half4 load_halves(int4v resource, int offset, int, int) __asm("llvm.amdgcn.raw.buffer.load.v4f16");
__device__ void store_float(float value, int4v resource, int offset,
                            int scalar_offset, int policy) __asm("llvm.amdgcn.raw.buffer.store.f32");

__device__ int4v describe(const void* base, int bytes) {
    int4v resource;
    resource.x = (uintptr_t)base, resource.y = (uintptr_t)base >> 32, resource.z = bytes, resource.w = 0x00020000;
    return resource;
}

__global__ void tile(const __half* a, const __half* b, float* c, int m, int n, int k) {
    const int line = threadIdx.x % 16, run = threadIdx.x / 16, row = blockIdx.x * 16, col = blockIdx.y * 16;
    const int4v from_a = describe(a, m * k * 2), from_b = describe(b, n * k * 2), to_c = describe(c, m * n * 4);
    float4v sums = 0.0f;
    for (int first = 4 * run; first < k; first += 16) {
        const half4 left = load_halves(from_a, ((row + line) * k + first) * 2, 0, 0);
        const half4 right = load_halves(from_b, ((col + line) * k + first) * 2, 0, 0);
        sums = __builtin_amdgcn_mfma_f32_16x16x16f16(left, right, sums, 0, 0, 0);
    }
    for (int i = 0; i < 4; ++i) store_float(sums[i], to_c, ((row + 4 * run + i) * n + col + line) * 4, 0, 0);
}
