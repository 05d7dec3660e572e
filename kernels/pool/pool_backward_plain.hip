// One thread for each element of dx. It takes every backward problem but for those of max that have no index.

// op: pool
// types: f32 f64 f16 bf16
// algorithm: max avg avg_in
// layout: nchw nhwc
// bind: cell_step = layout == nhwc ? c : 1, count = n * c * in_d * in_h * in_w
// grid: cdiv(count, 128)
// block: 128
// align: 1
#include "windows.h"

using kit::Size;

template <typename T, typename Index>
__global__ void pool_backward_plain(const T* dy, const Index* index, T* dx, int algorithm, Size count, Size cell_step,
                                    Size in_d, Size out_d, Size win_d, Size pad_d, Size stride_d,
                                    Size in_h, Size out_h, Size win_h, Size pad_h, Size stride_h,
                                    Size in_w, Size out_w, Size win_w, Size pad_w, Size stride_w) {
    const pool::Shape<Size> shape{cell_step, {in_d, out_d, win_d, pad_d, stride_d}, {in_h, out_h, win_h, pad_h, stride_h}, {in_w, out_w, win_w, pad_w, stride_w}};
    const Size at = kit::thread_in_grid();
    if (at < count) dx[at] = pool::gradient<1>(dy, index, algorithm, shape, shape.cell_at(at)).at[0];
}
