// An f16 atomic made of a plain read and a compare-and-swap of the word around it.

// op: getitem
// grid: cdiv(rows * width, 64)
// block: 64
#include <hip/hip_fp16.h>

__device__ void add(__half* address, __half value) {
    unsigned* word = reinterpret_cast<unsigned*>(reinterpret_cast<size_t>(address) & ~size_t(3));
    int shift = reinterpret_cast<size_t>(address) & 2 ? 16 : 0;
    unsigned seen = *word, expected;
    do {
        expected = seen;
        __half sum = __hadd(__ushort_as_half(expected >> shift), value);
        seen = atomicCAS(word, expected, (expected & ~(0xffffu << shift)) | unsigned(__half_as_ushort(sum)) << shift);
    } while (seen != expected);
}

__global__ void scatter(const __half* dy, const long long* index, __half* dx, int* error, int rows, int width, int dx_rows,
                        long long dx_stride) {
    long long id = blockIdx.x * 64ll + threadIdx.x;
    if (id >= 1ll * rows * width) return;
    long long target = index[id / width];
    if (target < -dx_rows || target >= dx_rows) atomicExch(error, -1);
    else add(dx + (target < 0 ? target + dx_rows : target) * dx_stride + id % width, dy[id]);
}
