// For sides that are no multiples of 16 bytes: one element to an access, with neighbouring threads on neighbours.
//
// The tile's shape follows the matrix. A side of under 64 is taken whole, so that on that side the tile is one run of
// memory; a longer one is cut into equal parts, so that no thin tiles are left over.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 u8 u16
// requires: rows > 0 and cols > 0 and (rows * itemsize % 16 != 0 or cols * itemsize % 16 != 0)
// define: BYTES = itemsize, SHARE = itemsize <= 4 ? 16 : 4, SIDE = itemsize <= 4 ? 64 : 32
// define: SHORT = cdiv(min(rows, cols), cdiv(min(rows, cols), SIDE)), LONG = min(256 * SHARE / SHORT / 32 * 32, max(rows, cols))
// bind: tile_rows = rows <= cols ? SHORT : LONG, tile_cols = rows <= cols ? LONG : SHORT
// bind: down = cdiv(rows, rows <= cols ? SHORT : LONG), across = cdiv(cols, rows <= cols ? LONG : SHORT)
// grid: batch * down * across
// block: 256
#include "bits.h"

// A thread's places in lines of `length`, 256 apart, without a division for each.
struct Walk {
    int line, at, lines_apart, apart, length;

    __device__ explicit Walk(int length) : line(threadIdx.x / length), at(threadIdx.x % length), lines_apart(256 / length), apart(256 % length), length(length) {}
    __device__ void advance() {
        at += apart, line += lines_apart;
        if (at >= length) at -= length, ++line;
    }
};

template <int BYTES, int SHARE>
__global__ void __launch_bounds__(256)
transpose_ragged(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size rows, Size cols, int tile_rows, int tile_cols, unsigned down, unsigned across) {
    __shared__ Bits<BYTES> tile[256 * SHARE * 3 / 2];  // An odd pitch is at most half as much again.

    const unsigned z = blockIdx.x / (down * across), within = blockIdx.x - z * down * across, shorter = min(down, across);
    const unsigned slow = within / shorter, fast = within - slow * shorter;
    const Size top = Size(down <= across ? fast : slow) * tile_rows, left = Size(down <= across ? slow : fast) * tile_cols;
    const int height = min(rows - top, Size(tile_rows)), width = min(cols - left, Size(tile_cols)), pitch = width | 1;
    x += (z * rows + top) * cols + left;
    y += (z * cols + left) * rows + top;

    Bits<BYTES> held[SHARE];
    int places[SHARE];
    Walk from(width), to(height);
#pragma unroll
    for (int i = 0; i < SHARE; ++i, from.advance()) {
        places[i] = from.line < height ? from.line * pitch + from.at : -1;
        if (places[i] >= 0) held[i] = x[from.line * cols + from.at];
    }
#pragma unroll
    for (int i = 0; i < SHARE; ++i)
        if (places[i] >= 0) tile[places[i]] = held[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SHARE; ++i, to.advance())
        if (to.line < width) y[to.line * rows + to.at] = tile[to.at * pitch + to.line];
}
