// For batches of ragged matrices that fit in shared memory, where tiles would be mostly edges. A block takes one whole
// matrix, which is the same run of memory in x and in y, and shared memory holds the run as it will lie in y.
//
// x is read in words. `cols` words are IN_WORD whole rows, so a thread that reads every cols-th word stays in the same
// columns, and its elements' places in y are a constant apart.
//
// It leaves the smallest matrices to transpose_small, and to the tiled kernels those that they move in whole packs.

// op: transpose
// types: f32 f16 bf16 i8 i32 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// define: BYTES = itemsize, WORDS = rows * cols * itemsize / 4, PADDED = rows % 8 == 0
// requires: batch >= processors and 12 <= rows and rows <= 1024 and cols >= 8
// requires: WORDS > (itemsize == 1 ? 256 : 512) and WORDS <= (PADDED ? 2048 : 16000)
// requires: WORDS <= 768 or rows * itemsize % 16 != 0 or cols * itemsize % 16 != 0
// requires: cols * itemsize % 16 != 0 or cols * itemsize < 128 or cols < rows
// define: SHARE = WORDS <= 2048 ? 8 : 16, DOWN = cdiv(WORDS, SHARE * cols)
// requires: cols * DOWN <= 1024
// bind: share = cdiv(WORDS, DOWN * cols), per_row = cdiv(1 << 31, cols), per_pad = cdiv(1 << 31, rows / 2)
// grid: batch
// block: 32 * cdiv(cols * DOWN, 32)
// shared: 4 * WORDS + 8 * PADDED * cols + 2 * 32
#include "bits.h"

// Neighbouring threads put their elements `rows` words apart. Where that would crowd them into a few banks, shared
// memory is PADDED with two words after every `rows`.
template <int BYTES, int SHARE, bool PADDED>
__global__ void __launch_bounds__(1024)
transpose_whole(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, int rows, int cols, int share, unsigned per_row,
                unsigned per_pad) {
    using T = Bits<BYTES>;
    constexpr int IN_WORD = 4 / BYTES;
    constexpr int N = 16 / BYTES;
    extern __shared__ __align__(16) char dynamic[];
    const int area = rows * cols;
    const Size start = Size(blockIdx.x) * area;
    x += start;
    y += start;
    // The matrix starts as far into a sector here as it does in y.
    const int skew = start & (SECTOR / BYTES - 1);
    T* const matrix = reinterpret_cast<T*>(dynamic) + skew;
    const auto new_place = [&](int at) {
        const int row = divide(at, per_row);
        const unsigned col = at - row * cols;
        return matrix + col * rows + row + (PADDED ? col / IN_WORD * 2 * IN_WORD : 0);
    };

    const int head = -skew & (IN_WORD - 1);
    const int words = (area - head) / IN_WORD;
    const int down = divide(threadIdx.x, per_row);
    const int first_word = threadIdx.x + down * (share - 1) * cols;
    const int count = min(int(divide(max(words - first_word + cols - 1, 0), per_row)), share);
    const uint32_t* from = reinterpret_cast<const uint32_t*>(x + head) + first_word;
    uint32_t held[SHARE];  // All are asked for before the first is needed.
#pragma unroll
    for (int i = 0; i < SHARE; ++i, from += cols) {
        if (i >= count) break;
        held[i] = *from;
    }
    // The few elements before the first whole word and after the last go singly.
    const int loose = threadIdx.x < head ? threadIdx.x : threadIdx.x + words * IN_WORD;
    if (IN_WORD > 1 && loose < area) *new_place(loose) = x[loose];

    T* places[IN_WORD];
#pragma unroll
    for (int j = 0; j < IN_WORD; ++j) places[j] = new_place(head + first_word * IN_WORD + j);
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        if (i >= count) break;
#pragma unroll
        for (int j = 0; j < IN_WORD; ++j) places[j][i * IN_WORD] = element_of<T>(held[i], j);
    }
    __syncthreads();

    if constexpr (PADDED) {
        // The matrix is whole pairs of words. The threads line up with y's sectors, so that a wave writes whole ones.
        int at = int(threadIdx.x) - skew / (2 * IN_WORD);
        uint2* to = reinterpret_cast<uint2*>(y) + at;
        for (; at < words / 2; at += blockDim.x, to += blockDim.x)
            if (at >= 0) __stwb(to, reinterpret_cast<const uint2*>(matrix)[at + divide(at, per_pad)]);
        return;
    }
    for (int at = int(threadIdx.x * N) - skew; at + N <= area; at += blockDim.x * N)
        if (at >= 0) store_words(y + at, *reinterpret_cast<const Words<BYTES>*>(matrix + at));
    // The elements before the first whole pack and after the last go singly.
    const int before = -skew & (N - 1);
    const int single = threadIdx.x < before ? threadIdx.x : threadIdx.x + (area - before) / N * N;
    if (single < area) y[single] = matrix[single];
}
