// One block's product of a 128 x k and a k x 128 strip of f16 or bf16, on AMD's matrix cores.
//
// Four waves share the tile, a 64 x 64 quarter each. Slices 32 deep lie in shared memory along k, however they lie in
// global memory, in two buffers: the next is fetched while this one is multiplied.
#pragma once

#include "operands.h"

typedef float Sums __attribute__((vector_size(64)));
typedef short Shorts __attribute__((vector_size(8)));
#ifdef HIPDRIVER_CPU
typedef Shorts Halves;  // Not every host compiler has _Float16.
#else
typedef _Float16 Halves __attribute__((vector_size(8)));
#endif

// sums + P Q, 32 x 32 x 8. Lane l gives line l % 32 of each, at depths 4 (l / 32) to 4 (l / 32) + 3. In sums[4 g + i] it
// holds the product of P's line 8 g + 4 (l / 32) + i and Q's line l % 32.
template <typename T> __device__ inline Sums mfma(Pack<T, 4> p, Pack<T, 4> q, Sums sums) {
    using hipdriver::bit_cast;
    if constexpr (std::is_same_v<T, __half>) return __builtin_amdgcn_mfma_f32_32x32x8f16(bit_cast<Halves>(p), bit_cast<Halves>(q), sums, 0, 0, 0);
    else return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(bit_cast<Shorts>(p), bit_cast<Shorts>(q), sums, 0, 0, 0);
}

template <typename T> struct MfmaTile {
    static constexpr int TILE = 128, DEPTH = 32, THREADS = 256, SHARE = 2;

    // Four neighbours along k are one lane's operand. The odd pitch spreads neighbouring lines over the banks.
    using Slice = Pack<T, 4>[TILE][DEPTH / 4 + 1];

    // One thread's share of one operand's slice: runs of eight neighbours in memory. The second is LINES_APART lines
    // further on if they run along k, and otherwise DEPTH_APART deeper.
    struct Share {
        int line, depth;
        bool runs_along_k;
        Pack<T> packs[SHARE];

        static constexpr int LINES_APART = 64, DEPTH_APART = 16;

        __device__ Share(bool runs_along_k) : runs_along_k(runs_along_k) {
            line = runs_along_k ? threadIdx.x / 4 : threadIdx.x % 16 * 8;
            depth = runs_along_k ? threadIdx.x % 4 * 8 : threadIdx.x / 16;
        }

        __device__ static bool is_idle() { return false; }

        __device__ void deposit(Slice& slice) const {
#pragma unroll
            for (int i = 0; i < SHARE; ++i) {
                const T* values = packs[i].at;
                if (runs_along_k) {
                    slice[line + i * LINES_APART][depth / 4] = {{values[0], values[1], values[2], values[3]}};
                    slice[line + i * LINES_APART][depth / 4 + 1] = {{values[4], values[5], values[6], values[7]}};
                } else {
#pragma unroll
                    for (int j = 0; j < 8; ++j) slice[line + j][(depth + i * DEPTH_APART) / 4].at[depth % 4] = values[j];
                }
            }
        }
    };

    // Fetches the shares of a matrix, one slice after another.
    struct Loader : Share {
        using Share::depth, Share::line, Share::packs, Share::runs_along_k;
        Operand<T> from;
        Size first_line, first_k = 0;

        __device__ Loader(const Operand<T>& from, Size first_line) : Share(from.runs_along_k), from(from), first_line(first_line) {}

        __device__ void fetch(int depth_left) {
#pragma unroll
            for (int i = 0; i < SHARE; ++i) {
                const Size at_line = first_line + line + (runs_along_k ? i * Share::LINES_APART : 0);
                const int at_depth = depth + (runs_along_k ? 0 : i * Share::DEPTH_APART);
                const Size count = at_line >= from.lines || at_depth >= depth_left ? 0 : runs_along_k ? depth_left - at_depth : from.lines - at_line;
                const Size offset = runs_along_k ? at_line * from.ld + first_k + at_depth : (first_k + at_depth) * from.ld + at_line;
                packs[i] = load_pack<8>(from.data + offset, count, from.has_aligned_packs(), T{});
            }
            first_k += DEPTH;
        }
    };

    Sums sums[2][2] = {};

    __device__ static int own_row() { return threadIdx.x / 128 * 64 + threadIdx.x % 32; }
    __device__ static int wave_col() { return threadIdx.x / 64 % 2 * 64; }
    __device__ static int half() { return threadIdx.x / 32 % 2; }

    // Takes any two shares that can fetch their next slice.
    template <typename A, typename B> __device__ __forceinline__ void multiply(A from_a, B from_b, Size unfetched) {
        __shared__ Slice left[2], right[2];
        const int row = own_row(), col = wave_col() + threadIdx.x % 32;
        from_a.fetch(min(unfetched, Size(DEPTH))), from_b.fetch(min(unfetched, Size(DEPTH)));
        for (int turn = 0; unfetched > 0; turn ^= 1) {
            from_a.deposit(left[turn]), from_b.deposit(right[turn]);
            __syncthreads();
            unfetched -= DEPTH;
            if (unfetched > 0) from_a.fetch(min(unfetched, Size(DEPTH))), from_b.fetch(min(unfetched, Size(DEPTH)));
#pragma unroll
            for (int pack = 0; pack < DEPTH / 4; pack += 2)
#pragma unroll
                for (int i = 0; i < 2; ++i)
#pragma unroll
                    for (int j = 0; j < 2; ++j)  // B goes first, so that each lane gets neighbours in a row of D.
                        sums[i][j] = mfma(right[turn][col + 32 * j][pack + half()], left[turn][row + 32 * i][pack + half()], sums[i][j]);
        }
    }

    template <typename Destination> __device__ __forceinline__ void store(const Destination& output, TilePlace place) const {
#pragma unroll
        for (int i = 0; i < 2; ++i)
#pragma unroll
            for (int group = 0; group < 8; ++group) {
                const Sums& own = sums[i][group / 4];
                const int at = group % 4 * 4;
                const float values[4] = {own[at], own[at + 1], own[at + 2], own[at + 3]};
                output.store(place.row + own_row() + 32 * i, place.col + wave_col() + 8 * group + 4 * half(), values);
            }
    }
};
