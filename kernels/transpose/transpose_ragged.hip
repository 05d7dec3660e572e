// For long sides that are no multiples of a sector, so that the rows of x and of y start anywhere. Memory is still read
// in aligned packs and written in whole sectors; the elements move singly only in shared memory.
//
// A block reads the PACKS packs that cover its part of each row of x. What it writes of each row of y is moved back to
// the start of a sector, so it also reads the LEAD rows of x above its tile. A tile is as wide as those packs are sure to
// cover, less the word that shifting them into place can lose.

// op: transpose
// types: f32 f64 f16 bf16 c64 i8 i32 i64 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// requires: rows * itemsize % (itemsize == 1 ? 16 : 32) != 0 or (cols * itemsize % 16 != 0 and min(rows, cols) < 32)
// define: BYTES = itemsize, PACKS = itemsize == 1 ? 8 : 16, HEIGHT = itemsize <= 2 ? 128 : 64, LEAD = 32 / itemsize
// define: WIDEST = (16 * PACKS - (itemsize < 4 ? 20 : 16)) / itemsize + 1, ACROSS = cdiv(cols, WIDEST), DOWN = cdiv(rows + LEAD - 1, HEIGHT)
// bind: down = DOWN, across = ACROSS, tile_width = cdiv(cols, max(ACROSS, 1))
// grid: rows > 0 ? batch * DOWN * ACROSS : 0
// block: 256
#include "bits.h"

constexpr int THREADS = 256;

template <int BYTES, int PACKS, int HEIGHT, int LEAD>
__global__ void __launch_bounds__(THREADS)
transpose_ragged(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size batch, Size rows, Size cols, int tile_width,
                 unsigned down, unsigned across) {
    using T = Bits<BYTES>;
    using W = Word<BYTES>;
    constexpr int N = 16 / BYTES;
    constexpr int IN_WORD = sizeof(W) / BYTES;
    constexpr int LINES = LEAD + HEIGHT;
    constexpr int LINES_AT_ONCE = THREADS / PACKS;
    constexpr int SHARE = (LINES + LINES_AT_ONCE - 1) / LINES_AT_ONCE;
    // Column c of the tile is element MARGIN + c of a line, and the margin takes what the first pack has before column 0.
    // Threads that make neighbouring words of y read PITCH words apart, so an odd pitch gives each a bank of its own.
    constexpr int MARGIN = N;
    constexpr int PITCH = (MARGIN + PACKS * N + IN_WORD) | 1;
    __shared__ W tile[LINES * PITCH / IN_WORD];

    const auto [z, top, left] = place_corner(down, across, HEIGHT, tile_width);
    const int width = min(cols - left, Size(tile_width));
    // Line 0 is row top - LEAD of x. The lines from `first_line` up to `end_line` exist.
    const int first_line = top == 0 ? LEAD : 0;
    const int end_line = min(rows - top + LEAD, Size(LINES));

    const int own_line = threadIdx.x / PACKS;
    const int pack = threadIdx.x % PACKS;
    const Size own_start = (z * rows + top - LEAD + own_line) * cols + left;
    // A thread's lines are a multiple of N apart, so they all start equally far into a pack.
    static_assert(LINES_AT_ONCE % N == 0);
    const int column = pack * N - int(own_start & (N - 1));
    const Size count = batch * rows * cols;
    Words<BYTES> held[SHARE] = {};  // All are asked for before the first is needed.
    const auto load_all = [&](auto load) {
        Size place = own_start + column;
#pragma unroll
        for (int i = 0; i < SHARE; ++i, place += LINES_AT_ONCE * cols) {
            const int line = own_line + i * LINES_AT_ONCE;
            if (column < width && first_line <= line && line < end_line) held[i] = load(place);
        }
    };
    // Only at the very end of x can a pack reach outside it.
    const Size tile_end = (z * rows + top - LEAD + end_line - 1) * cols + left + width;
    if (tile_end + N <= count) load_all([&](Size place) { return Words<BYTES>(*reinterpret_cast<const Words<BYTES>*>(x + place)); });
    else load_all([&](Size place) { return load_up_to(x + place, count - place); });

    const unsigned at = own_line * PITCH + MARGIN + column;
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        Words<BYTES> words = held[i];
        if constexpr (IN_WORD > 1) {
            // The pack's place in the tile may be inside a word. Its last bytes are then stored by the next thread.
            W before = __shfl_up(words.at[3], 1);
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                words.at[j] = __funnelshift_l(before, held[i].at[j], at % IN_WORD * BYTES * 8);
                before = held[i].at[j];
            }
        }
        if (own_line + i * LINES_AT_ONCE < LINES)
#pragma unroll
            for (int j = 0; j < N / IN_WORD; ++j) tile[at / IN_WORD + i * LINES_AT_ONCE * PITCH / IN_WORD + j] = words.at[j];
    }
    __syncthreads();

    // RUN neighbouring threads write one row of y, a word each at a time.
    constexpr int RUN = 32;
    constexpr int ROWS_AT_ONCE = THREADS / RUN;
    static_assert(HEIGHT % (RUN * IN_WORD) == 0);
    const Size first_row_start = (z * cols + left + threadIdx.x / RUN) * rows + top;
    // Rows of y that are a multiple of LEAD apart start equally far into a sector, so they share most of the arithmetic.
    constexpr int APART = ROWS_AT_ONCE > LEAD ? ROWS_AT_ONCE : LEAD;
    const auto store_all = [&](auto store) {
        Size row_start = first_row_start;
#pragma unroll 1
        for (int first = threadIdx.x / RUN; first < APART; first += ROWS_AT_ONCE, row_start += ROWS_AT_ONCE * rows) {
            const int line = LEAD - int(row_start & (LEAD - 1)) + threadIdx.x % RUN * IN_WORD;
            const T* const from = reinterpret_cast<const T*>(tile) + line * PITCH + MARGIN + first;
            T* to = y + (row_start & -LEAD) + threadIdx.x % RUN * IN_WORD;
#pragma unroll
            for (int c = 0; c < PACKS * N && c < width - first; c += APART, to += APART * rows)
#pragma unroll
                for (int down = 0; down < HEIGHT; down += RUN * IN_WORD)
                    store(to + down, line + down, word_of<T>([&](int j) { return from[(down + j) * PITCH + c]; }));
        }
    };
    // Only a tile at the top or the bottom has words that a row of y does not fill.
    if (first_line == 0 && end_line == LINES) return store_all([](T* to, int, W word) { *reinterpret_cast<W*>(to) = word; });
    store_all([&](T* to, int line, W word) {
        if (first_line <= line && line + IN_WORD <= end_line) {
            *reinterpret_cast<W*>(to) = word;
        } else if (IN_WORD > 1 && first_line < line + IN_WORD && line < end_line) {
#pragma unroll
            for (int j = 0; j < IN_WORD; ++j)
                if (first_line <= line + j && line + j < end_line) to[j] = element_of<T>(word, j);
        }
    });
}
