// The gradient of pooling in two dimensions. See unrolled.h.

// op: pool
// types: f32 f64 f16 bf16
// algorithm: max avg avg_in
// layout: nchw nhwc
// requires: in_d == 1, win_d == 1, n * c * (in_h + 2 * pad_h + 8 * stride_h) * (in_w + 2 * pad_w + stride_w) < 1 << 30
// define: NHWC = layout == nhwc, N = NHWC and c * itemsize % 16 == 0 ? 16 / itemsize : 1, ROWS = N == 1 ? 4 : 1
// define: IS_COMMON = win_h == win_w and stride_h == stride_w and pad_h == pad_w and (win_h == 2 or win_h == 3) and stride_h <= 2
// define: WIN = IS_COMMON ? win_h : 0, PAD = IS_COMMON ? pad_h : 0, STRIDE = IS_COMMON ? stride_h : 0
// bind: count = n * c * cdiv(in_h, ROWS) * in_w
// grid: cdiv(count, 256 * N)
// block: 256
#include "unrolled.h"

template <typename T, int ALGORITHM, bool NHWC, int N, int ROWS, int WIN, int PAD, int STRIDE>
__global__ void __launch_bounds__(256)
pool_backward_unrolled(const T* __restrict__ dy, const int* __restrict__ index, T* __restrict__ dx, int count, int c,
                       int in_h, int out_h, int win_h, int pad_h, int stride_h, int in_w, int out_w, int win_w, int pad_w, int stride_w) {
    if (kit::thread_in_grid() * N >= count) return;
    const pool::Shape<int> shape{NHWC ? c : 1, {1, 1, 1, 0, 1}, axis<WIN, PAD, STRIDE>(in_h, out_h, win_h, pad_h, stride_h),
                                 axis<WIN, PAD, STRIDE>(in_w, out_w, win_w, pad_w, stride_w)};
    auto in = first_place<N, ROWS>(in_h, in_w, shape.step);
    const int top = in.h;

    kit::Pack<T, N> results[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row, ++in.h) results[row] = pool::gradient<N>(dy, index, ALGORITHM, shape, in);
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
        if (top + row < in_h) kit::store_whole(dx + in.in_tensor(shape.cell(0, top + row, in.w), shape.cells()), results[row]);
}
