// f16 and bf16 on NVIDIA's tensor cores, from Ampere on: slices that four warps fill by cp.async, and a warp's product.
#pragma once

#include "operands.h"

// A slice is stored in rows of 16-byte packs. Eight rows put the same pack in eight different banks.
template <bool ALONG_K, int LINES = 128, int DEPTH = 64> struct Slice {
    static constexpr int THREADS = 128, PACKS = (ALONG_K ? DEPTH : LINES) / 8, ROWS = ALONG_K ? LINES : DEPTH, ROWS_APART = THREADS / PACKS;

    __device__ static unsigned offset(int row, int pack) { return (row * PACKS + (pack ^ (row & 7))) * 16; }

    template <typename T>
    __device__ static void fill(char* slice, const Operand<T>& from, bool aligned, Size first_line, Size first_k, Size k) {
        const int row = threadIdx.x / PACKS, pack = threadIdx.x % PACKS;
        const int lines = min(from.lines - first_line, Size(LINES)), depth = min(k - first_k, Size(DEPTH));
        const int rows = ALONG_K ? lines : depth, count = min(max((ALONG_K ? depth : lines) - pack * 8, 0), 8);
        const T* source = from.data + ((ALONG_K ? first_line : first_k) + row) * from.ld + (ALONG_K ? first_k : first_line) + pack * 8;
        const auto to = [&](int rows_down) { return slice + offset(row + rows_down % 8, pack) + rows_down / 8 * 8 * PACKS * 16; };
        if (aligned) {
#pragma unroll
            for (int i = 0; i < ROWS; i += ROWS_APART)
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(unsigned(__cvta_generic_to_shared(to(i)))),
                             "l"(source + i * from.ld), "r"(row + i < rows ? count * 2 : 0));
        } else {
#pragma unroll 4
            for (int i = 0; i < ROWS; i += ROWS_APART)
                *reinterpret_cast<Pack<T>*>(to(i)) = load_pack<8>(source + i * from.ld, row + i < rows ? count : 0, false, T{});
        }
    }

    // 16 lines by 16 deep, as four 8 x 8 matrices: both halves of the lines at the first eight depths, then at the rest.
    __device__ static void fragment(unsigned (&into)[4], unsigned slice, int line, int depth) {
        const int lane = threadIdx.x % 32;
        if constexpr (ALONG_K)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(into[0]), "=r"(into[1]), "=r"(into[2]), "=r"(into[3])
                         : "r"(slice + offset(line + lane % 16, depth / 8 + lane / 16)));
        else
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(into[0]), "=r"(into[1]), "=r"(into[2]), "=r"(into[3])
                         : "r"(slice + offset(depth + lane / 16 * 8 + lane % 8, line / 8 + lane / 8 % 2)));
    }
};

#define MMA(type)                                                                                                   \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                                \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_near), "r"(b_far))

// sums += A B, for a 16 x 16 A and a 16 x 8 B. Lane l holds, in sums[2 h + i], row l / 4 + 8 h and column 2 (l % 4) + i.
template <typename T> __device__ inline void mma(float* sums, const unsigned (&a)[4], unsigned b_near, unsigned b_far) {
    if constexpr (std::is_same_v<T, __half>) MMA("f16");
    else MMA("bf16");
}

// Adds to a warp's 64 x 64 sums the product of two slices, 64 deep, from these lines of theirs on.
template <typename T, typename Left, typename Right>
__device__ __forceinline__ void multiply_slices(float (&sums)[4][8][4], unsigned left, int first_row, unsigned right, int first_col) {
#pragma unroll
    for (int depth = 0; depth < 64; depth += 16) {
        unsigned down[4][4], across[4][4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            Left::fragment(down[i], left, first_row + 16 * i, depth);
            Right::fragment(across[i], right, first_col + 16 * i, depth);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i)
#pragma unroll
            for (int j = 0; j < 8; ++j) mma<T>(sums[i][j], down[i], across[j / 2][j % 2], across[j / 2][j % 2 + 2]);
    }
}
