// The gradient of max pooling without an index. A forward pass leaves one in the workspace, and its maxima after that.

// op: pool
// types: f32 f64 f16 bf16
// layout: nchw nhwc
// bind: is_nhwc = layout == nhwc, windows = n * c * out_d * out_h * out_w, cells = n * c * in_d * in_h * in_w
// workspace: windows * (8 + itemsize)
// repeat: 2
// grid: cdiv(step == 0 ? windows : cells, 128)
// block: 128
#include "windows.h"

using kit::Size;

template <typename T>
__global__ void pool_backward_from_x(const T* dy, const T* x, T* dx, Size* workspace, int step, bool is_nhwc, Size windows, Size cells, Size c,
                                     Size in_d, Size out_d, Size win_d, Size pad_d, Size stride_d,
                                     Size in_h, Size out_h, Size win_h, Size pad_h, Size stride_h,
                                     Size in_w, Size out_w, Size win_w, Size pad_w, Size stride_w) {
    const pool::Shape<Size> shape{c, {in_d, out_d, win_d, pad_d, stride_d}, {in_h, out_h, win_h, pad_h, stride_h}, {in_w, out_w, win_w, pad_w, stride_w}, is_nhwc};
    const Size at = kit::thread_in_grid();
    if (step == 0 && at < windows) pool::forward<1>(x, reinterpret_cast<T*>(workspace + windows), workspace, true, pool::MAX, shape, at);
    if (step == 1 && at < cells) pool::backward<1>(dy, workspace, dx, pool::MAX, shape, at);
}
