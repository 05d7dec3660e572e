// The gradient in two dimensions, with 32-bit offsets. Strides of 1 and 2 are constants, and in NHWC a thread takes 16
// bytes of channels.

// op: pool
// types: f32 f64 f16 bf16
// algorithm: max avg avg_in
// layout: nchw nhwc
// requires: in_d == 1, win_d == 1, n * c * (in_h + 2 * pad_h + stride_h) * (in_w + 2 * pad_w + stride_w) < 1 << 30
// define: NHWC = layout == nhwc, N = NHWC and c * itemsize % 16 == 0 ? 16 / itemsize : 1
// define: STRIDE = stride_h == stride_w and stride_h <= 2 ? stride_h : 0
// bind: count = n * c * in_h * in_w
// grid: cdiv(count, 256 * N)
// block: 256
#include "windows.h"

template <typename T, int ALGORITHM, bool NHWC, int N, int STRIDE>
__global__ void __launch_bounds__(256)
pool_backward_unrolled(const T* __restrict__ dy, const int* __restrict__ index, T* __restrict__ dx, int count, int c,
                       int in_h, int out_h, int win_h, int pad_h, int stride_h, int in_w, int out_w, int win_w, int pad_w, int stride_w) {
    const pool::Axis<int> h{in_h, out_h, win_h, pad_h, STRIDE ? STRIDE : stride_h}, w{in_w, out_w, win_w, pad_w, STRIDE ? STRIDE : stride_w};
    const int at = kit::thread_in_grid() * N;
    if (at < count) pool::backward<N>(dy, index, dx, ALGORITHM, pool::Shape<int>{c, {1, 1, 1, 0, 1}, h, w, NHWC}, at);
}
