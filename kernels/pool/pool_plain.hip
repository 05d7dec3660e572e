// One thread for each window. It takes every forward problem.

// op: pool
// types: f32 f64 f16 bf16
// algorithm: max avg avg_in
// layout: nchw nhwc
// bind: cell_step = layout == nhwc ? c : 1, count = n * c * out_d * out_h * out_w
// grid: cdiv(count, 128)
// block: 128
// align: 1
#include "windows.h"

using kit::Size;

template <typename T, typename Index>
__global__ void pool_plain(const T* x, T* y, Index* index, bool with_index, int algorithm, Size count, Size cell_step,
                           Size in_d, Size out_d, Size win_d, Size pad_d, Size stride_d,
                           Size in_h, Size out_h, Size win_h, Size pad_h, Size stride_h,
                           Size in_w, Size out_w, Size win_w, Size pad_w, Size stride_w) {
    const pool::Shape<Size> shape{cell_step, {in_d, out_d, win_d, pad_d, stride_d}, {in_h, out_h, win_h, pad_h, stride_h}, {in_w, out_w, win_w, pad_w, stride_w}};
    const Size at = kit::thread_in_grid();
    if (at < count) pool::pooled<1, Index>(x, algorithm, shape, shape.window_at(at)).store(y, index, with_index, at);
}
