// For sides that are no multiples of 16 bytes: one element to an access, with neighbouring threads on neighbours.
// The tile is square, unless a side of the matrix is so short that most of it would be empty.

// op: transpose
// types: f32 f64 f16 bf16 c64 i8 i32 u8 u16
// requires: rows * itemsize % 16 != 0 or (cols * itemsize % 16 != 0 and min(rows, cols) < 32)
// define: BYTES = itemsize, AREA = itemsize <= 4 ? 4096 : 1024, SIDE = itemsize <= 4 ? 64 : 32
// define: SHORT = min(rows, cols) <= 4 ? 4 : min(rows, cols) <= 16 ? 16 : SIDE, HEIGHT = rows <= cols ? SHORT : AREA / SHORT, WIDTH = AREA / HEIGHT
// bind: down = cdiv(rows, HEIGHT), across = cdiv(cols, WIDTH)
// grid: batch * down * across
// block: 256
#include "bits.h"

// visit(element, line, at, slot) for this thread's share of the first `lines` x `length` of a tile of LINES x LENGTH.
template <int LINES, int LENGTH, typename T, typename Visit> __device__ __forceinline__ void each(T* tile, Size ld, int lines, int length, Visit visit) {
    constexpr int ALONG = LENGTH < 256 ? LENGTH : 256, APART = 256 / ALONG;
    const int line = threadIdx.x / ALONG, at = threadIdx.x % ALONG;
    tile += line * ld + at;
#pragma unroll
    for (int i = 0; i < LINES; i += APART, tile += APART * ld)
#pragma unroll
        for (int j = 0; j < LENGTH; j += ALONG)
            if (i < lines - line && j < length - at) visit(tile[j], line + i, at + j, (i * LENGTH / APART + j) / ALONG);
}

template <int BYTES, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(256)
transpose_ragged(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size rows, Size cols, unsigned down, unsigned across) {
    __shared__ Word<BYTES> tile[HEIGHT][WIDTH + (HEIGHT < 32 ? 32 / HEIGHT : 1)];  // A wave's columns lie in different banks.
    const auto [z, top, left] = place_corner(down, across, HEIGHT, WIDTH);
    const int height = min(rows - top, Size(HEIGHT)), width = min(cols - left, Size(WIDTH));
    x += (z * rows + top) * cols + left;
    y += (z * cols + left) * rows + top;

    Word<BYTES> held[HEIGHT * WIDTH / 256] = {};
    each<HEIGHT, WIDTH>(x, cols, height, width, [&](const auto& element, int, int, int slot) { held[slot] = element; });
    each<HEIGHT, WIDTH>(x, cols, HEIGHT, WIDTH, [&](const auto&, int row, int col, int slot) { tile[row][col] = held[slot]; });
    __syncthreads();
    each<WIDTH, HEIGHT>(y, rows, width, height, [&](auto& element, int col, int row, int) { element = tile[row][col]; });
}
