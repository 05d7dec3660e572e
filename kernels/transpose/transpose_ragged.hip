// For two long sides that are no multiples of 16 bytes: one element to an access, with neighbouring threads on neighbours.

// op: transpose
// types: f32 f64 f16 bf16 c64 i8 i32 u8 u16
// requires: rows * itemsize % 16 != 0 or (cols * itemsize % 16 != 0 and min(rows, cols) < 32)
// define: BYTES = itemsize, SIDE = itemsize <= 4 ? 64 : 32
// bind: down = cdiv(rows, SIDE), across = cdiv(cols, SIDE)
// grid: batch * down * across
// block: SIDE, 256 / SIDE
#include "bits.h"

template <int BYTES, int SIDE>
__global__ void __launch_bounds__(256)
transpose_ragged(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size rows, Size cols, unsigned down, unsigned across) {
    constexpr int APART = 256 / SIDE, SHARE = SIDE / APART;
    __shared__ Word<BYTES> tile[SIDE][SIDE + 1];  // A wave's columns lie in different banks.
    const auto [z, top, left] = place_corner(down, across, SIDE, SIDE);
    const int height = min(rows - top, Size(SIDE)), width = min(cols - left, Size(SIDE)), line = threadIdx.y, at = threadIdx.x;
    x += (z * rows + top + line) * cols + left + at;
    y += (z * cols + left + line) * rows + top + at;

    Word<BYTES> held[SHARE] = {};
#pragma unroll
    for (int i = 0; i < SHARE; ++i, x += APART * cols)
        if (i * APART < height - line && at < width) held[i] = *x;
#pragma unroll
    for (int i = 0; i < SHARE; ++i) tile[line + i * APART][at] = held[i];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SHARE; ++i, y += APART * rows)
        if (i * APART < width - line && at < height) *y = tile[at][line + i * APART];
}
