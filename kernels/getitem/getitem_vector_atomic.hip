// Hopper's atomic additions of 16 bytes at a time. See scatter.h.

// op: getitem
// types: f32 f16 bf16
// requires: arch >= sm_90
// requires: width > 0 and width * itemsize % 16 == 0 and dx_stride * itemsize % 16 == 0
// define: PACKS = width * itemsize / 16, ACROSS = min(1 << clog2(PACKS), 256)
// grid: cdiv(PACKS, ACROSS) * cdiv(rows, 4 * 256 / ACROSS)
// block: ACROSS, 256 / ACROSS
#include "scatter.h"

#define ADD(kind, letter, Words)                                                                               \
    const Words words = hipdriver::bit_cast<Words>(pack);                                                      \
    asm volatile("red.global.add" kind " [%0], {%1, %2, %3, %4};" ::"l"(to), letter(words.x), letter(words.y), \
                 letter(words.z), letter(words.w) : "memory")

template <typename T, typename Index>
__global__ void getitem_vector_atomic(const T* dy, const Index* index, T* dx, int* error, Size rows, Size width, Size dx_rows, Size dx_stride) {
    scatter<16 / sizeof(T)>(dy, index, dx, error, rows, width, dx_rows, dx_stride, [](T* to, const Pack<T>& pack) {
        if constexpr (std::is_same_v<T, float>) { ADD(".v4.f32", "f", float4); }
        else if constexpr (std::is_same_v<T, __half>) { ADD(".noftz.v4.f16x2", "r", uint4); }
        else { ADD(".noftz.v4.bf16x2", "r", uint4); }
    });
}
