// f16 and bf16 on AMD's matrix cores, for any shape, transpose and alignment. It is emulated and compiled in CI, but
// has never been run or tuned on an AMD GPU.
//
// Four waves share a 128 x 128 tile of D, a 64 x 64 quarter each. Slices 32 deep lie in shared memory along k, however
// they lie in global memory, in two buffers: the next is fetched while this one is multiplied.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch == gfx90a or arch == gfx942 or arch == gfx950
// grid: batch * cdiv(m, 128) * cdiv(n, 128)
// block: 256
// align: 1
#include "operands.h"

constexpr int TILE = 128, DEPTH = 32, THREADS = 256;

typedef float Sums __attribute__((vector_size(64)));
typedef short Shorts __attribute__((vector_size(8)));
#ifdef HIPDRIVER_CPU
typedef Shorts Halves;  // Not every host compiler has _Float16.
#else
typedef _Float16 Halves __attribute__((vector_size(8)));
#endif

// Four neighbours along k are one lane's operand. The odd pitch spreads neighbouring lines over the banks.
template <typename T> using Slice = Pack<T, 4>[TILE][DEPTH / 4 + 1];

// One thread's share of a slice: two runs of eight neighbours in memory.
template <typename T> struct Share {
    Pack<T> packs[2];

    __device__ static int line(bool along_k, int i) { return along_k ? threadIdx.x / 4 + 64 * i : threadIdx.x % 16 * 8; }
    __device__ static int depth(bool along_k, int i) { return along_k ? threadIdx.x % 4 * 8 : threadIdx.x / 16 + 16 * i; }

    __device__ void fetch(const Operand<T>& from, Size first_line, Size first_k, Size k) {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const Size at_line = first_line + line(from.runs_along_k, i), at_k = first_k + depth(from.runs_along_k, i);
            const Size count = at_line >= from.lines || at_k >= k ? 0 : from.runs_along_k ? k - at_k : from.lines - at_line;
            const Size offset = from.runs_along_k ? at_line * from.ld + at_k : at_k * from.ld + at_line;
            packs[i] = load_pack<8>(from.data + offset, count, from.has_aligned_packs(), T{});
        }
    }

    __device__ void deposit(Slice<T>& slice, bool along_k) const {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const int at_line = line(along_k, i), at_k = depth(along_k, i);
            const T* values = packs[i].at;
            if (along_k) {
                slice[at_line][at_k / 4] = {{values[0], values[1], values[2], values[3]}};
                slice[at_line][at_k / 4 + 1] = {{values[4], values[5], values[6], values[7]}};
            } else {
#pragma unroll
                for (int j = 0; j < 8; ++j) slice[at_line + j][at_k / 4].at[at_k % 4] = values[j];
            }
        }
    }
};

// sums + P Q, 32 x 32 x 8. Lane l gives line l % 32 of each, at depths 4 (l / 32) to 4 (l / 32) + 3. In sums[4 g + i] it
// holds the product of P's line 8 g + 4 (l / 32) + i and Q's line l % 32.
template <typename T> __device__ inline Sums multiply(Pack<T, 4> p, Pack<T, 4> q, Sums sums) {
    using hipdriver::bit_cast;
    if constexpr (std::is_same_v<T, __half>) return __builtin_amdgcn_mfma_f32_32x32x8f16(bit_cast<Halves>(p), bit_cast<Halves>(q), sums, 0, 0, 0);
    else return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(bit_cast<Shorts>(p), bit_cast<Shorts>(q), sums, 0, 0, 0);
}

template <typename T, typename Out>
__global__ void __launch_bounds__(THREADS)
gemm_mfma(const T* a, const T* b, const Out* c, Out* d, Size m, Size n, Size k,
          Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
          int trans_a, int trans_b, float alpha, float beta) {
    __shared__ Slice<T> left[2], right[2];
    const TilePlace place = place_tile(blockIdx.x, m, n, TILE, TILE);
    const Operand<T> from_a{a + place.z * stride_a, lda, m, trans_a == 0}, from_b{b + place.z * stride_b, ldb, n, trans_b != 0};
    const int line = threadIdx.x % 32, half = threadIdx.x / 32 % 2, wave_row = threadIdx.x / 128 * 64, wave_col = threadIdx.x / 64 % 2 * 64;
    const Size end = alpha == 0 ? 0 : k;

    Sums sums[2][2] = {};
    Share<T> of_a, of_b;
    of_a.fetch(from_a, place.row, 0, end), of_b.fetch(from_b, place.col, 0, end);
    for (Size first = 0; first < end; first += DEPTH) {
        const int turn = first / DEPTH % 2;
        of_a.deposit(left[turn], from_a.runs_along_k), of_b.deposit(right[turn], from_b.runs_along_k);
        __syncthreads();
        of_a.fetch(from_a, place.row, first + DEPTH, end), of_b.fetch(from_b, place.col, first + DEPTH, end);
#pragma unroll
        for (int pack = 0; pack < DEPTH / 4; pack += 2)
#pragma unroll
            for (int i = 0; i < 2; ++i)
#pragma unroll
                for (int j = 0; j < 2; ++j)  // B goes first, so that each lane gets neighbours in a row of D.
                    sums[i][j] = multiply(right[turn][wave_col + 32 * j + line][pack + half], left[turn][wave_row + 32 * i + line][pack + half], sums[i][j]);
    }

    const Output<Out, float> output{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta};
#pragma unroll
    for (int i = 0; i < 2; ++i)
#pragma unroll
        for (int group = 0; group < 8; ++group) {
            const Sums& own = sums[i][group / 4];
            const int at = group % 4 * 4;
            const float values[4] = {own[at], own[at + 1], own[at + 2], own[at + 3]};
            output.store(place.row + wave_row + 32 * i + line, place.col + wave_col + 8 * group + 4 * half, values);
        }
}
