// Pooling of 16-bit NCHW images with the most common windows, where a row of x is whole packs of 16 bytes.
// A thread loads one pack of each of a few rows, with the cell on either side, and pools all the windows that lie on them.

// op: pool
// types: f16 bf16
// algorithm: max avg avg_in
// requires: in_d == 1, win_d == 1, n * c * (in_h + 2 * pad_h + 8 * stride_h) * (in_w + 2 * pad_w + stride_w) < 1 << 30
// requires: win_h == win_w and stride_h == stride_w and pad_h == pad_w and (win_h == 2 or win_h == 3) and stride_h <= 2
// requires: in_w % 8 == 0 and out_w * stride_w == in_w and pad_w <= win_w - stride_w
// define: WIN = win_h, PAD = pad_h, STRIDE = stride_h, ROWS = 2
// bind: count = n * c * cdiv(out_h, ROWS) * in_w / 8
// grid: cdiv(count, 256)
// block: 256
#include "unrolled.h"

template <typename T, int ALGORITHM, bool WITH_INDEX, int ROWS, int WIN, int PAD, int STRIDE>
__global__ void __launch_bounds__(256)
pool_packed_rows(const T* __restrict__ x, T* __restrict__ y, int* __restrict__ index, int count, int in_h, int out_h, int in_w, int out_w) {
    constexpr int PACK = 8, COLS = PACK / STRIDE, HEIGHT = (ROWS - 1) * STRIDE + WIN, WIDTH = PACK - STRIDE + WIN;
    if (kit::thread_in_grid() >= count) return;
    const pool::Shape<int> shape{1, {1, 1, 1, 0, 1}, {in_h, out_h, WIN, PAD, STRIDE}, {in_w, out_w, WIN, PAD, STRIDE}};
    auto first = first_place<1, ROWS>(out_h, in_w / PACK, 1);
    first.w *= COLS;

    kit::Pack<T, 1> cells[HEIGHT][WIDTH];
#pragma unroll
    for (int i = 0; i < HEIGHT; ++i) {
        const T* row = x + first.in_tensor(shape.cell(0, shape.h.nearest(shape.h.start(first.h) + i), 0), shape.cells());
        const kit::Pack<T> pack = kit::load_whole<PACK>(row + first.w * STRIDE);
#pragma unroll
        for (int j = 0; j < WIDTH; ++j)
            cells[i][j].at[0] = j >= PAD && j < PAD + PACK ? pack.at[j - PAD] : row[shape.w.nearest(shape.w.start(first.w) + j)];
    }

#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
        pool::Pooled<COLS, T, int> results;
#pragma unroll
        for (int col = 0; col < COLS; ++col) {
            const auto load = [&](int, int i, int j) { return cells[row * STRIDE + i][col * STRIDE + j]; };
            const auto one = pool::pooled_from<1, int, T>(load, ALGORITHM, shape, {first.image, 0, first.h + row, first.w + col, 0, 1});
            results.values.at[col] = one.values.at[0];
            results.winners.at[col] = one.winners.at[0];
        }
        if (first.h + row < out_h) results.store(y, index, WITH_INDEX, first.in_tensor(shape.window(0, first.h + row, first.w), shape.windows()));
    }
}
