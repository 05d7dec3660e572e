// A gemm's matrices as the tuned kernels see them, and the order in which blocks take the tiles of D.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

// op(A), or op(B) transposed: `lines` of k elements each, so that one piece of code loads both.
template <typename T> struct Operand {
    const T* data;
    Size ld, lines;
    bool runs_along_k, is_conjugate;

    __device__ bool has_aligned_packs() const { return is_aligned(data, 16) && ld * sizeof(T) % 16 == 0; }
};

template <typename Out, typename Sum> struct Output {
    const Out* c;
    Out* d;
    Size m, n, ldc, ldd;
    Sum alpha, beta;

    // N neighbours in a row; those outside D are dropped.
    template <int N> __device__ void store(Size row, Size col, const Sum (&values)[N]) const {
        constexpr int BYTES = alignof(Pack<Out, N>);
        if (row >= m || col >= n) return;
        const Out* old = c + row * ldc + col;
        Out* to = d + row * ldd + col;
        store_blended(to, old, n - col, is_aligned(to, BYTES) && is_aligned(old, BYTES), values, alpha, beta);
    }
};

struct TilePlace { Size z, row, col; };

// Tiles go down bands of a few rows of tiles, so that the blocks in flight share their parts of A and B in L2.
__device__ inline TilePlace place_tile(unsigned tile, Size m, Size n, int height, int width) {
    constexpr unsigned BAND = 8;
    const unsigned down = cdiv(m, height), across = cdiv(n, width), within = tile % (down * across);
    const unsigned top = within / across / BAND * BAND, rows = min(down - top, BAND), in_band = within - top * across;
    return {tile / (down * across), Size(top + in_band % rows) * height, Size(in_band / rows) * width};
}
