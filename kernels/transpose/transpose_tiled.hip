// Through a tile of shared memory, of 16 KiB unless a whole matrix is far smaller. It reads and writes 16 bytes at a time
// wherever the sizes allow.
//
// A thread reads one word from each of N rows, and writes a pack for each column in that word. Up to eight neighbours
// write one run of y, and the tile's packs are shuffled so that those eight read from different banks.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 i64 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// define: BYTES = itemsize, THREADS = itemsize == 1 and max(rows, cols) <= 64 ? 64 : 256, AREA = 64 * THREADS / BYTES
// define: SIDE = itemsize == 1 ? 128 : itemsize <= 4 ? 64 : 32
// define: HEIGHT = cols <= 64 and itemsize <= 2 ? AREA / 64 : rows <= 64 ? min(SIDE, 64) : SIDE, WIDTH = AREA / HEIGHT
// define: ALIGNED = rows * itemsize % 16 == 0 and cols * itemsize % 16 == 0
// bind: down = cdiv(rows, HEIGHT), across = cdiv(cols, WIDTH)
// grid: batch * down * across
// block: THREADS
#include "bits.h"

// A square of elements, a row to a word, becomes a column to a word.
template <typename W> __device__ inline void turn(W (&)[1]) {}
__device__ inline void turn(uint32_t (&words)[2]) {
    const uint32_t first = __byte_perm(words[0], words[1], 0x5410);
    words[1] = __byte_perm(words[0], words[1], 0x7632), words[0] = first;
}
__device__ inline void turn(uint32_t (&words)[4]) {
    uint32_t low[2] = {__byte_perm(words[0], words[1], 0x5140), __byte_perm(words[2], words[3], 0x5140)};
    uint32_t high[2] = {__byte_perm(words[0], words[1], 0x7362), __byte_perm(words[2], words[3], 0x7362)};
    turn(low), turn(high);
    words[0] = low[0], words[1] = low[1], words[2] = high[0], words[3] = high[1];
}

template <int BYTES, int HEIGHT, int WIDTH, int THREADS, bool ALIGNED>
__global__ void __launch_bounds__(THREADS)
transpose_tiled(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size rows, Size cols, unsigned down, unsigned across) {
    constexpr int N = 16 / BYTES, ACROSS = WIDTH / N, SHARE = HEIGHT * ACROSS / THREADS;
    constexpr int IN_WORD = sizeof(Word<BYTES>) / BYTES, WORDS = N / IN_WORD, RUN = HEIGHT / N < 8 ? HEIGHT / N : 8;
    __shared__ Words<BYTES> tile[HEIGHT * ACROSS];
    const auto shuffled = [](unsigned row, unsigned pack) { return (row * ACROSS + pack) ^ row / N % RUN * (8 / RUN); };

    const auto [z, top, left] = place_corner(down, across, HEIGHT, WIDTH);
    const int height = min(rows - top, Size(HEIGHT)), width = min(cols - left, Size(WIDTH));
    x += (z * rows + top) * cols + left;
    y += (z * cols + left) * rows + top;

    Words<BYTES> packs[SHARE] = {};
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const int id = i * THREADS + threadIdx.x, row = id / ACROSS, col = id % ACROSS * N;
        if (row >= height || col >= width) continue;
        if (ALIGNED || cols % N == 0) packs[i] = *reinterpret_cast<const Words<BYTES>*>(x + row * cols + col);
        else packs[i] = gather<Bits<BYTES>>([&](int at) { return col + at < width ? x[row * cols + col + at] : Bits<BYTES>{}; });
    }
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        // Word by word, since AMD's compiler copies a whole pack through scratch memory.
        auto& pack = tile[shuffled((i * THREADS + threadIdx.x) / ACROSS, threadIdx.x % ACROSS)];
#pragma unroll
        for (int at = 0; at < WORDS; ++at) pack.at[at] = packs[i].at[at];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SHARE / IN_WORD; ++i) {
        const unsigned id = i * THREADS + threadIdx.x, word = id / RUN % (ACROSS * WORDS);
        const int row = (id % RUN + id / (RUN * ACROSS * WORDS) * RUN) * N, col = word * IN_WORD;
        if (row >= height || col >= width) continue;
        Words<BYTES> columns[IN_WORD];
#pragma unroll
        for (int at = 0; at < WORDS; ++at) {
            Word<BYTES> square[IN_WORD];
#pragma unroll
            for (int j = 0; j < IN_WORD; ++j) square[j] = tile[shuffled(row + at * IN_WORD + j, word / WORDS)].at[word % WORDS];
            turn(square);
#pragma unroll
            for (int j = 0; j < IN_WORD; ++j) columns[j].at[at] = square[j];
        }
#pragma unroll
        for (int j = 0; j < IN_WORD; ++j) {
            if (!ALIGNED && col + j >= width) break;
            Bits<BYTES>* const to = y + (col + j) * rows + row;
            if (ALIGNED || rows % N == 0) store_words(to, columns[j]);
            else scatter<Bits<BYTES>>(columns[j], [&](int at, auto element) { if (row + at < height) to[at] = element; });
        }
    }
}
