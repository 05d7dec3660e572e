// One block's product of a TILE x k and a k x TILE strip, on plain arithmetic units.
//
// 256 threads stand in a 16 x 16 square, each with squares of 4 x 4 sums in registers, 64 apart. Slices of both strips
// pass through shared memory, widened, in two buffers: the next is fetched while this one is multiplied.
#pragma once

#include "operands.h"

template <typename T, int TILE> struct RegisterTile {
    using Sum = Wide<T>;
    static constexpr int THREADS = 256, SQUARES = TILE / 64, DEPTH = sizeof(Sum) == 4 ? 16 : 8;
    static constexpr int VECTOR = 16 / sizeof(T), PACKS = TILE * DEPTH / VECTOR, SHARE = (PACKS + THREADS - 1) / THREADS;
    using Slice = Sum[DEPTH][TILE + 4];

    // One thread's share of one operand's slice. Pack i is LINES_APART * i lines further on if it runs along k, and
    // otherwise DEPTH_APART * i deeper.
    struct Share {
        int line, depth;
        bool runs_along_k, is_conjugate;
        Pack<T> packs[SHARE];

        static constexpr int LINES_APART = THREADS / (DEPTH / VECTOR), DEPTH_APART = THREADS / (TILE / VECTOR);

        __device__ Share(bool runs_along_k, bool is_conjugate = false) : runs_along_k(runs_along_k), is_conjugate(is_conjugate) {
            line = runs_along_k ? threadIdx.x / (DEPTH / VECTOR) : threadIdx.x % (TILE / VECTOR) * VECTOR;
            depth = runs_along_k ? threadIdx.x % (DEPTH / VECTOR) * VECTOR : threadIdx.x / (TILE / VECTOR);
        }

        __device__ static bool is_idle() { return PACKS < THREADS && threadIdx.x >= PACKS; }

        __device__ void deposit(Slice& slice) const {
            if (is_idle()) return;
#pragma unroll
            for (int i = 0; i < SHARE; ++i) {
                Pack<Sum, VECTOR> wide;
#pragma unroll
                for (int j = 0; j < VECTOR; ++j) wide.at[j] = conjugate_if(is_conjugate, Sum(packs[i].at[j]));
                if (runs_along_k) {
#pragma unroll
                    for (int j = 0; j < VECTOR; ++j) slice[depth + j][line + i * LINES_APART] = wide.at[j];
                } else {
                    *reinterpret_cast<Pack<Sum, VECTOR>*>(&slice[depth + i * DEPTH_APART][line]) = wide;
                }
            }
        }
    };

    // Fetches the shares of a matrix, one slice after another.
    struct Loader : Share {
        using Share::depth, Share::line, Share::packs, Share::runs_along_k, Share::DEPTH_APART, Share::LINES_APART;
        const T* next;
        Size step, apart;
        int lines_left;
        bool aligned;

        __device__ Loader(const Operand<T>& from, Size first_line, Size first_k)
            : Share(from.runs_along_k, from.is_conjugate), aligned(from.has_aligned_packs()) {
            lines_left = min(from.lines - first_line, Size(TILE));
            next = from.data + (runs_along_k ? (first_line + line) * from.ld + first_k + depth : (first_k + depth) * from.ld + first_line + line);
            step = runs_along_k ? DEPTH : DEPTH * from.ld;
            apart = (runs_along_k ? LINES_APART : DEPTH_APART) * from.ld;
        }

        __device__ void fetch(int depth_left) {
            if (Share::is_idle()) return;
            const bool is_whole = aligned && lines_left == TILE && depth_left == DEPTH;
#pragma unroll
            for (int i = 0; i < SHARE; ++i) {
                if (is_whole) {
                    packs[i] = *reinterpret_cast<const Pack<T>*>(next + i * apart);
                } else {
                    const bool exists = runs_along_k ? line + i * LINES_APART < lines_left : depth + i * DEPTH_APART < depth_left;
                    const int count = runs_along_k ? depth_left - depth : lines_left - line;
                    packs[i] = load_pack<VECTOR>(next + i * apart, exists ? count : 0, aligned, T{});
                }
            }
            next += step;
        }
    };

    Sum sums[4 * SQUARES][SQUARES][4] = {};

    // 32 neighbouring threads cover 4 x 8 places, which asks the least of shared memory.
    __device__ static int own_row() { return (threadIdx.x / 64 * 4 + threadIdx.x / 8 % 4) * 4; }
    __device__ static int own_col() { return (threadIdx.x / 32 % 2 * 8 + threadIdx.x % 8) * 4; }

    __device__ __forceinline__ void multiply(const Operand<T>& a, const Operand<T>& b, TilePlace place, Size first_k, Size end_k) {
        if (first_k < end_k) multiply(Loader(a, place.row, first_k), Loader(b, place.col, first_k), end_k - first_k);
    }

    // The same for any two shares that can fetch their next slice.
    template <typename A, typename B> __device__ __forceinline__ void multiply(A from_a, B from_b, Size unfetched) {
        __shared__ __align__(16) Slice left[2], right[2];
        from_a.fetch(min(unfetched, Size(DEPTH))), from_b.fetch(min(unfetched, Size(DEPTH)));
        for (int turn = 0; unfetched > 0; turn ^= 1) {
            from_a.deposit(left[turn]), from_b.deposit(right[turn]);
            __syncthreads();
            unfetched -= DEPTH;
            if (unfetched > 0) from_a.fetch(min(unfetched, Size(DEPTH))), from_b.fetch(min(unfetched, Size(DEPTH)));
            accumulate(left[turn], right[turn]);
        }
    }

    template <typename Destination> __device__ __forceinline__ void store(const Destination& output, TilePlace place) const {
#pragma unroll
        for (int row = 0; row < 4 * SQUARES; ++row)
#pragma unroll
            for (int square = 0; square < SQUARES; ++square)
                output.store(place.row + own_row() + row / 4 * 64 + row % 4, place.col + own_col() + square * 64, sums[row][square]);
    }

private:
    __device__ __forceinline__ void accumulate(const Slice& left, const Slice& right) {
        const int first_row = own_row(), first_col = own_col();
#pragma unroll
        for (int depth = 0; depth < DEPTH; ++depth) {
            Pack<Sum, 4> down[SQUARES], across[SQUARES];
#pragma unroll
            for (int square = 0; square < SQUARES; ++square) {
                down[square] = *reinterpret_cast<const Pack<Sum, 4>*>(&left[depth][first_row + square * 64]);
                across[square] = *reinterpret_cast<const Pack<Sum, 4>*>(&right[depth][first_col + square * 64]);
            }
#pragma unroll
            for (int row = 0; row < 4 * SQUARES; ++row)
#pragma unroll
                for (int square = 0; square < SQUARES; ++square)
#pragma unroll
                    for (int col = 0; col < 4; ++col)
                        sums[row][square][col] = multiply_add(down[row / 4].at[row % 4], across[square].at[col], sums[row][square][col]);
        }
    }
};
