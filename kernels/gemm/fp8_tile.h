// fp8 on a wave's matrix instructions, NVIDIA's mma or AMD's MFMA, for any shape, transpose and alignment.
//
// A block takes a 128 x 128 tile of D. Slices 128 deep lie in shared memory along k, however they lie in global memory,
// and the next is fetched into registers while this one is multiplied. Each slice's products start from zero, and join
// the f32 sums with that slice's scales. So units that keep few bits never hold more than 128 terms.
#pragma once

#include "fusion.h"

constexpr int TILE = 128, DEPTH = SCALE_BLOCK, THREADS = 256;

// The odd pitch spreads neighbouring lines over the banks.
using Words = Pack<uint32_t>;
using Slice = Words[TILE][DEPTH / 16 + 1];

// A quarter of a line of a slice. Instructions take its words in an order of their own, which is the same for A and B.
struct Quarter { Words halves[2]; };

__device__ inline Quarter quarter_of(const Slice& slice, int line, int which) { return reinterpret_cast<const Quarter*>(slice[line])[which]; }
__device__ inline int own_lane() { return threadIdx.x % warpSize; }

// A Unit multiplies 16 lines of A by 16 lines of B. Each lane gets RUNS runs of RUN neighbours in a row of the result.
#if HIPDRIVER_WAVE == 64
template <bool A_IS_E4M3, bool B_IS_E4M3> struct Unit {
    static constexpr int RUNS = 1, RUN = 4;
    typedef float Four __attribute__((vector_size(16)));
    using Fragment = Quarter;

    __device__ static int own_wave() { return __builtin_amdgcn_readfirstlane(threadIdx.x / 64); }  // As a scalar.
    __device__ static Fragment load(const Slice& slice, int first_line) { return quarter_of(slice, first_line + own_lane() % 16, own_lane() / 16); }
    __device__ static int row(int) { return own_lane() % 16; }
    __device__ static int col(int) { return own_lane() / 16 * 4; }

    // B goes first, so that each lane gets neighbours in a row.
    __device__ static Four instruction(long a, long b, Four sums) {
        if constexpr (B_IS_E4M3 && A_IS_E4M3) return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(b, a, sums, 0, 0, 0);
        else if constexpr (B_IS_E4M3) return __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(b, a, sums, 0, 0, 0);
        else if constexpr (A_IS_E4M3) return __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(b, a, sums, 0, 0, 0);
        else return __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(b, a, sums, 0, 0, 0);
    }

    __device__ static void multiply(float (&products)[RUNS][RUN], const Fragment& a, const Fragment& b) {
        const auto left = hipdriver::bit_cast<Pack<long, 4>>(a), right = hipdriver::bit_cast<Pack<long, 4>>(b);
        Four sums = {};
#pragma unroll
        for (int step = 0; step < 4; ++step) sums = instruction(left.at[step], right.at[step], sums);
#pragma unroll
        for (int i = 0; i < RUN; ++i) products[0][i] = sums[i];
    }
};
#else
#define MMA_FP8(types)                                                                                                   \
    asm("mma.sync.aligned.m16n8k32.row.col.f32." types ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])                                                 \
        : "r"(a_upper[0]), "r"(a_lower[0]), "r"(a_upper[1]), "r"(a_lower[1]), "r"(b[0]), "r"(b[1]))

template <bool A_IS_E4M3, bool B_IS_E4M3> struct Unit {
    static constexpr int RUNS = 4, RUN = 2;
    struct Fragment { Quarter lines[2]; };  // Eight lines apart.

    __device__ static int own_wave() { return threadIdx.x / 32; }
    __device__ static Fragment load(const Slice& slice, int first_line) {
        const int line = first_line + own_lane() / 4, which = own_lane() % 4;
        return {{quarter_of(slice, line, which), quarter_of(slice, line + 8, which)}};
    }
    __device__ static int row(int run) { return own_lane() / 4 + run % 2 * 8; }
    __device__ static int col(int run) { return own_lane() % 4 * 2 + run / 2 * 8; }

    __device__ static void instruction(float* upper, float* lower, const uint32_t* a_upper, const uint32_t* a_lower, const uint32_t* b) {
        if constexpr (A_IS_E4M3 && B_IS_E4M3) MMA_FP8("e4m3.e4m3");
        else if constexpr (A_IS_E4M3) MMA_FP8("e4m3.e5m2");
        else if constexpr (B_IS_E4M3) MMA_FP8("e5m2.e4m3");
        else MMA_FP8("e5m2.e5m2");
    }

    __device__ static void multiply(float (&products)[RUNS][RUN], const Fragment& a, const Fragment& b) {
#pragma unroll
        for (int step = 0; step < 4; ++step) {
            const auto words = [step](const Quarter& quarter) { return quarter.halves[step / 2].at + step % 2 * 2; };
#pragma unroll
            for (int j = 0; j < 2; ++j) instruction(products[2 * j], products[2 * j + 1], words(a.lines[0]), words(a.lines[1]), words(b.lines[j]));
        }
    }
};
#endif

// The first `count` bytes come from memory, one at a time, and the rest are 0.
__device__ inline Words gather(const uint8_t* from, int count) {
    uint64_t low = 0, high = 0;
#pragma unroll 1
    for (int i = count - 1; i >= 0; --i) high = high << 8 | low >> 56, low = low << 8 | from[i];
    return {{uint32_t(low), uint32_t(low >> 32), uint32_t(high), uint32_t(high >> 32)}};
}

// One thread's share of one operand's slice: runs of 16 neighbours in memory, which lie 32 stored rows apart.
struct Share {
    static constexpr int COUNT = 4, APART = 32;
    Words packs[COUNT];

    __device__ static int row() { return threadIdx.x / 8; }
    __device__ static int start() { return threadIdx.x % 8 * 16; }

    __device__ __forceinline__ void fetch(const Operand<uint8_t>& from, int first_line, int first_k, int k) {
        const int first_row = (from.runs_along_k ? first_line : first_k) + row(), at = (from.runs_along_k ? first_k : first_line) + start();
        const int rows = from.runs_along_k ? from.lines : k, length = from.runs_along_k ? k : from.lines;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const int own = first_row + i * APART;
            const int count = own < rows ? max(min(length - at, 16), 0) : 0;
            packs[i] = count == 16 && from.has_aligned_packs() ? *reinterpret_cast<const Words*>(from.data + own * from.ld + at)
                                                               : gather(from.data + own * from.ld + at, count);
        }
    }

    __device__ __forceinline__ void deposit(Slice& slice, bool runs_along_k) const {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            const int own = row() + i * APART;
            if (runs_along_k) {
                slice[own][start() / 16] = packs[i];
            } else {
#pragma unroll
                for (int j = 0; j < 16; ++j) reinterpret_cast<uint8_t*>(slice[start() + j])[own] = packs[i].at[j / 4] >> j % 4 * 8;
            }
        }
    }
};

template <typename Out, typename Bias, bool A_IS_E4M3, bool B_IS_E4M3>
__global__ void __launch_bounds__(THREADS, 1)
gemm_fp8(const uint8_t* a, const uint8_t* b, const Out* c, Out* d, int m, int n, int k,
         Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
         int trans_a, int trans_b, float alpha, float beta,
         const float* scale_a, const float* scale_b, const float* scale_d, const Bias* bias,
         int scaling_a, int scaling_b, bool has_scale_d, bool has_bias, int activation) {
    using Product = Unit<A_IS_E4M3, B_IS_E4M3>;
    constexpr int DOWN = 4, ACROSS = warpSize / 16;  // A wave's part of the tile, in units of 16.
    __shared__ union { Slice slices[2]; float finished[32][TILE + 4]; } room;
    Slice &left = room.slices[0], &right = room.slices[1];
    __shared__ float block_scales[2 * TILE];  // A's, and then B's.
    const TilePlace place = place_tile(blockIdx.x, m, n, TILE, TILE);
    const Operand<uint8_t> from_a{a + place.z * stride_a, lda, m, trans_a == 0}, from_b{b + place.z * stride_b, ldb, n, trans_b != 0};
    const Scales scales_a{scale_a, scaling_a, m, k, trans_a == 0}, scales_b{scale_b, scaling_b, n, k, trans_b != 0};
    const int wave = Product::own_wave(), wave_row = wave % 2 * 16 * DOWN, wave_col = wave / 2 * 16 * ACROSS;
    const int end = alpha == 0 ? 0 : k, first_row = place.row, first_col = place.col;

    // Until the end, this waits in shared memory. It would otherwise take a third of AMD's scalar registers.
    __shared__ FusedOutput<Out, Bias> waiting;
    if (threadIdx.x == 0)
        waiting = {{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, scales_a, scales_b, bias, scale_d, activation};

    float sums[DOWN][ACROSS][Product::RUNS][Product::RUN] = {};
    Share of_a, of_b;
    for (int first = -DEPTH; first < end; first += DEPTH) {  // The first turn only fetches.
        if (first >= 0) {
            __syncthreads();
            of_a.deposit(left, from_a.runs_along_k), of_b.deposit(right, from_b.runs_along_k);
            block_scales[threadIdx.x] = threadIdx.x < TILE ? scales_a.of_block(place.z, place.row + threadIdx.x, first / DEPTH)
                                                           : scales_b.of_block(place.z, place.col + threadIdx.x - TILE, first / DEPTH);
            __syncthreads();
        }
        of_a.fetch(from_a, first_row, first + DEPTH, end), of_b.fetch(from_b, first_col, first + DEPTH, end);
        if (first < 0) continue;
#pragma unroll
        for (int i = 0; i < DOWN; ++i)
#pragma unroll
            for (int j = 0; j < ACROSS; ++j) {
                const int row = wave_row + 16 * i, col = wave_col + 16 * j;
                if (row >= m - first_row || col >= n - first_col) continue;
                float products[Product::RUNS][Product::RUN] = {};
                Product::multiply(products, Product::load(left, row), Product::load(right, col));
#pragma unroll
                for (int run = 0; run < Product::RUNS; ++run)
#pragma unroll
                    for (int at = 0; at < Product::RUN; ++at)
                        sums[i][j][run][at] += products[run][at] * (block_scales[row + Product::row(run)] * block_scales[TILE + col + Product::col(run) + at]);
            }
    }

    // The sums leave through shared memory, 16 rows of each wave at a time, so that the long way to D is compiled once.
#pragma unroll 1
    for (int turn = 0; turn < DOWN && place.row + 16 * turn < m; ++turn) {
        __syncthreads();
#pragma unroll
        for (int j = 0; j < ACROSS; ++j)
#pragma unroll
            for (int run = 0; run < Product::RUNS; ++run)
#pragma unroll
                for (int at = 0; at < Product::RUN; ++at) {
                    room.finished[wave % 2 * 16 + Product::row(run)][wave_col + 16 * j + Product::col(run) + at] = sums[0][j][run][at];
#pragma unroll
                    for (int i = 1; i < DOWN; ++i) sums[i - 1][j][run][at] = sums[i][j][run][at];
                }
        __syncthreads();
        const FusedOutput<Out, Bias> output = waiting;
#pragma unroll 1
        for (int line = threadIdx.x / 32; line < 32; line += THREADS / 32) {
            const int col = threadIdx.x % 32 * 4;
            const float* four = &room.finished[line][col];
            output.template store<4>(place.row + line / 16 * 16 * DOWN + 16 * turn + line % 16, place.col + col, {four[0], four[1], four[2], four[3]});
        }
    }
}
