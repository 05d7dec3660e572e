// For batches of small matrices. A block takes many whole ones, which are the same run of memory in x and in y. It reads
// the run word by word, puts each element in its new place in shared memory, and writes the run word by word.
//
// Working out a place costs more than moving an element. So the run is cut into ROUNDS periods, each of whole matrices
// and whole words, and a thread moves the same SPOTS words of every period. FEWEST matrices make whole words.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 i64 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// define: BYTES = itemsize, WORD = max(itemsize, 4), MATRIX = max(rows * cols * itemsize, 1)
// requires: batch >= processors and MATRIX <= 2048
// define: FEWEST = MATRIX % 4 == 0 ? 1 : MATRIX % 2 == 0 ? 2 : 4, THREADS = FEWEST * MATRIX <= 256 * WORD ? 256 : 512
// define: SPOTS = 1 << clog2(cdiv(FEWEST * MATRIX, THREADS * WORD)), ROUNDS = 64 / WORD / SPOTS
// define: MATRICES = FEWEST * max(SPOTS * THREADS * WORD / (FEWEST * MATRIX), 1), PERIOD = MATRICES * MATRIX / WORD
// define: PADDED = rows % 4 == 0
// bind: period = PERIOD, pad_bits = max(clog2(max(rows & -rows, 1)), 5)
// bind: per_row = cdiv(1 << 31, max(cols, 1)), per_matrix = cdiv(1 << 31, max(rows * cols, 1))
// grid: cdiv(batch * rows * cols * itemsize, ROUNDS * PERIOD * WORD)
// block: 64 * cdiv(PERIOD, 64 * SPOTS)
// shared: (ROUNDS * PERIOD * 33 / 32 + 1) * WORD
#include "bits.h"

// Neighbouring threads put their elements `rows` words apart. Where that would crowd them into a few banks, shared
// memory is PADDED with one word after every 2^pad_bits.
template <int BYTES, int SPOTS, int ROUNDS, bool PADDED>
__global__ void __launch_bounds__(512)
transpose_small(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size batch, int rows, int cols, int period, int pad_bits,
                unsigned per_row, unsigned per_matrix) {
    using T = Bits<BYTES>;
    using W = Word<BYTES>;
    constexpr int IN_WORD = sizeof(W) / BYTES;
    extern __shared__ __align__(16) char dynamic[];
    const auto shared_word = [&](unsigned at) -> W& { return reinterpret_cast<W*>(dynamic)[PADDED ? at + (at >> pad_bits) : at]; };
    const auto shared_element = [&](unsigned at) -> T& {
        return reinterpret_cast<T*>(dynamic)[PADDED ? at + (at / IN_WORD >> pad_bits) * IN_WORD : at];
    };
    // Element (z, r, c) lies at (z rows + r) cols + c in x, and goes to (z cols + c) rows + r in y.
    const auto new_place = [&](unsigned at) {
        const unsigned row_of_run = divide(at, per_row);
        const unsigned z = divide(at, per_matrix);
        return (at - row_of_run * cols) * rows + row_of_run + z * (rows * cols - rows);
    };

    const Size first_word = Size(blockIdx.x) * ROUNDS * period;
    const int elements = min(batch * rows * cols - first_word * IN_WORD, Size(ROUNDS * period * IN_WORD));
    const int words = elements / IN_WORD;
    x += first_word * IN_WORD;
    y += first_word * IN_WORD;

    W held[SPOTS][ROUNDS];  // All are asked for before the first is needed.
#pragma unroll
    for (int i = 0; i < SPOTS; ++i) {
        const int spot = i * blockDim.x + threadIdx.x;
        const W* const from = reinterpret_cast<const W*>(x) + spot;
        const int words_left = spot < period ? words - spot : 0;
#pragma unroll
        for (int round = 0; round < ROUNDS; ++round) held[i][round] = round * period < words_left ? from[round * period] : W{};
    }
    // The tensor may end in a part of a word, whose elements go singly.
    const int loose = words * IN_WORD + threadIdx.x;
    const bool has_loose = IN_WORD > 1 && loose < elements;
    if (has_loose) shared_element(new_place(loose)) = x[loose];
#pragma unroll
    for (int i = 0; i < SPOTS; ++i) {
        const int spot = i * blockDim.x + threadIdx.x;
        if (spot >= period) break;
        unsigned places[IN_WORD];
#pragma unroll
        for (int j = 0; j < IN_WORD; ++j) places[j] = new_place(spot * IN_WORD + j);
#pragma unroll
        for (int round = 0; round < ROUNDS; ++round) {
            if (round * period >= words - spot) break;
#pragma unroll
            for (int j = 0; j < IN_WORD; ++j) shared_element(places[j] + round * period * IN_WORD) = element_of<T>(held[i][round], j);
        }
    }
    __syncthreads();

    // The threads line up with y's sectors, not with the run, so that a wave writes whole sectors.
    int at = int(threadIdx.x) - int(first_word % (SECTOR / sizeof(W)));
#pragma unroll
    for (int i = 0; i <= SPOTS * ROUNDS; ++i, at += blockDim.x)
        if (0 <= at && at < words) reinterpret_cast<W*>(y)[at] = shared_word(at);
    if (has_loose) y[loose] = shared_element(loose);
}
