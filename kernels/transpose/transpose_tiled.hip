// Through a 16 KiB tile of shared memory, reading and writing 16 bytes at a time wherever the sizes allow.
//
// A thread writes a pack that runs down a column of the tile. Eight neighbours write 128 bytes in a row, and the tile's
// packs are shuffled within each row so that those eight read from different banks.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 u8 u16
// define: BYTES = itemsize, HEIGHT = itemsize == 1 ? 128 : itemsize <= 4 ? 64 : 32, WIDTH = 16384 / BYTES / HEIGHT
// grid: batch * cdiv(rows, HEIGHT) * cdiv(cols, WIDTH)
// block: 256
#include "bits.h"

template <int BYTES, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(256) transpose_tiled(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size rows, Size cols) {
    using T = Bits<BYTES>;
    constexpr int N = 16 / BYTES, ACROSS = WIDTH / N, SHARE = HEIGHT * ACROSS / 256;
    __shared__ Pack<T> tile[HEIGHT][ACROSS];

    const unsigned down = cdiv(rows, HEIGHT), across = cdiv(cols, WIDTH);
    const Size top = Size(blockIdx.x % down) * HEIGHT, left = Size(blockIdx.x / down % across) * WIDTH, start = blockIdx.x / down / across * rows * cols;
    const int height = min(rows - top, Size(HEIGHT)), width = min(cols - left, Size(WIDTH));
    x += start + top * cols + left;
    y += start + left * rows + top;

    Pack<T> packs[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const int id = i * 256 + threadIdx.x, row = id / ACROSS, col = id % ACROSS * N;
        packs[i] = load_pack<N>(x + row * cols + col, row < height ? width - col : 0, cols % N == 0, T{});
    }
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const int id = i * 256 + threadIdx.x, row = id / ACROSS;
        tile[row][id % ACROSS ^ row / N % 8] = packs[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const int id = i * 256 + threadIdx.x, row = (id % 8 + id / (8 * WIDTH) * 8) * N, col = id / 8 % WIDTH;
        if (row >= height || col >= width) continue;
        Pack<T> pack;
#pragma unroll
        for (int j = 0; j < N; ++j) pack.at[j] = tile[row + j][col / N ^ id % 8].at[col % N];
        store_pack(y + col * rows + row, height - row, rows % N == 0, pack);
    }
}
