// f16 and bf16 on NVIDIA's tensor cores, from Ampere on, for any shape, transpose and alignment.
//
// Four warps share a 128 x 128 tile of D, a 64 x 64 quarter each. Slices 64 deep stream through three stages of shared
// memory by cp.async, and lie there as they do in global memory; ldmatrix transposes those that need it.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch >= sm_80
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0
// grid: batch * cdiv(m, 128) * cdiv(n, 128)
// block: 128
// shared: 3 * 2 * 128 * 64 * 2
// align: 1
#include "operands.h"

constexpr int TILE = 128, DEPTH = 64, STAGES = 3, THREADS = 128, SLICE_BYTES = TILE * DEPTH * 2;

// A slice is stored in rows of 16-byte packs. Eight rows put the same pack in eight different banks.
template <bool ALONG_K> struct Slice {
    static constexpr int PACKS = (ALONG_K ? DEPTH : TILE) / 8, ROWS = ALONG_K ? TILE : DEPTH, ROWS_APART = THREADS / PACKS;

    __device__ static unsigned offset(int row, int pack) { return (row * PACKS + (pack ^ (row & 7))) * 16; }

    template <typename T>
    __device__ static void fill(char* slice, const Operand<T>& from, bool aligned, Size first_line, Size first_k, Size k) {
        const int row = threadIdx.x / PACKS, pack = threadIdx.x % PACKS;
        const int lines = min(from.lines - first_line, Size(TILE)), depth = min(k - first_k, Size(DEPTH));
        const int rows = ALONG_K ? lines : depth, count = min(max((ALONG_K ? depth : lines) - pack * 8, 0), 8);
        const T* source = from.data + ((ALONG_K ? first_line : first_k) + row) * from.ld + (ALONG_K ? first_k : first_line) + pack * 8;
        char* to = slice + offset(row, pack);
        if (aligned) {
#pragma unroll
            for (int i = 0; i < ROWS; i += ROWS_APART)
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(unsigned(__cvta_generic_to_shared(to + i * PACKS * 16))),
                             "l"(source + i * from.ld), "r"(row + i < rows ? count * 2 : 0));
        } else {
#pragma unroll 4
            for (int i = 0; i < ROWS; i += ROWS_APART)
                *reinterpret_cast<Pack<T>*>(to + i * PACKS * 16) = load_pack<8>(source + i * from.ld, row + i < rows ? count : 0, false, T{});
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
        : "+f"(sums[0][0]), "+f"(sums[0][1]), "+f"(sums[1][0]), "+f"(sums[1][1])                                    \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_near), "r"(b_far))

template <typename T> __device__ inline void mma(float (&sums)[2][2], const unsigned (&a)[4], unsigned b_near, unsigned b_far) {
    if constexpr (std::is_same_v<T, __half>) MMA("f16");
    else MMA("bf16");
}

template <typename T, typename Out, bool A_ALONG_K, bool B_ALONG_K>
__global__ void __launch_bounds__(THREADS, 2)
gemm_mma(const T* a, const T* b, const Out* c, Out* d, Size m, Size n, Size k,
         Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d, float alpha, float beta) {
    extern __shared__ __align__(128) char stages[];
    const TilePlace place = place_tile(blockIdx.x, m, n, TILE, TILE);
    const Operand<T> left{a + place.z * stride_a, lda, m}, right{b + place.z * stride_b, ldb, n};
    const bool left_aligned = left.has_aligned_packs(), right_aligned = right.has_aligned_packs();
    const int slices = alpha == 0 ? 0 : cdiv(k, DEPTH), warp = threadIdx.x / 32, warp_row = warp / 2 * 64, warp_col = warp % 2 * 64;

    const auto request = [&](int slice) {
        if (slice < slices) {
            char* stage = stages + slice % STAGES * 2 * SLICE_BYTES;
            Slice<A_ALONG_K>::fill(stage, left, left_aligned, place.row, Size(slice) * DEPTH, k);
            Slice<B_ALONG_K>::fill(stage + SLICE_BYTES, right, right_aligned, place.col, Size(slice) * DEPTH, k);
        }
        asm volatile("cp.async.commit_group;");
    };

    float sums[4][8][2][2] = {};
    for (int slice = 0; slice < STAGES - 1; ++slice) request(slice);
    for (int slice = 0; slice < slices; ++slice) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();  // This slice has arrived, and everyone is done with the stage that the next request takes.
        request(slice + STAGES - 1);
        const unsigned stage = __cvta_generic_to_shared(stages) + slice % STAGES * 2 * SLICE_BYTES;
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth += 16) {
            unsigned down[4][4], across[4][4];
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                Slice<A_ALONG_K>::fragment(down[i], stage, warp_row + 16 * i, depth);
                Slice<B_ALONG_K>::fragment(across[i], stage + SLICE_BYTES, warp_col + 16 * i, depth);
            }
#pragma unroll
            for (int i = 0; i < 4; ++i)
#pragma unroll
                for (int j = 0; j < 8; ++j) mma<T>(sums[i][j], down[i], across[j / 2][j % 2], across[j / 2][j % 2 + 2]);
        }
    }

    const Output<Out, float> output{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta};
    const Size row = place.row + warp_row + threadIdx.x % 32 / 4, col = place.col + warp_col + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 8; ++i)
#pragma unroll
        for (int j = 0; j < 8; ++j) output.store(row + 8 * i, col + 8 * j, sums[i / 2][j][i % 2]);
}
