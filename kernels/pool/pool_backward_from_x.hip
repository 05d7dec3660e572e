// The gradient of max pooling without an index. A forward pass leaves one in the workspace.

// op: pool
// types: f32 f64 f16 bf16
// layout: nchw nhwc
// bind: cell_step = layout == nhwc ? c : 1, windows = n * c * out_d * out_h * out_w, cells = n * c * in_d * in_h * in_w
// workspace: windows * 8
// repeat: 2
// grid: cdiv(step == 0 ? windows : cells, 128)
// block: 128
#include "windows.h"

using kit::Size;

template <typename T>
__global__ void pool_backward_from_x(const T* dy, const T* x, T* dx, Size* workspace, int step, Size windows, Size cells, Size cell_step,
                                     Size in_d, Size out_d, Size win_d, Size pad_d, Size stride_d,
                                     Size in_h, Size out_h, Size win_h, Size pad_h, Size stride_h,
                                     Size in_w, Size out_w, Size win_w, Size pad_w, Size stride_w) {
    const pool::Shape<Size> shape{cell_step, {in_d, out_d, win_d, pad_d, stride_d}, {in_h, out_h, win_h, pad_h, stride_h}, {in_w, out_w, win_w, pad_w, stride_w}};
    const Size at = kit::thread_in_grid();
    if (step == 0 && at < windows) workspace[at] = pool::pooled<1, Size>(x, pool::MAX, shape, shape.window_at(at)).winners.at[0];
    if (step == 1 && at < cells) dx[at] = pool::gradient<1>(dy, workspace, pool::MAX, shape, shape.cell_at(at)).at[0];
}
