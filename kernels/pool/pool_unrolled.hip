// Pooling in two dimensions, with 32-bit offsets. Windows of 2 x 2 and 3 x 3 are unrolled, and in NHWC a thread takes 16
// bytes of channels.

// op: pool
// types: f32 f64 f16 bf16
// algorithm: max avg avg_in
// layout: nchw nhwc
// requires: in_d == 1, win_d == 1, n * c * (in_h + 2 * pad_h + stride_h) * (in_w + 2 * pad_w + stride_w) < 1 << 30
// define: NHWC = layout == nhwc, N = NHWC and c * itemsize % 16 == 0 ? 16 / itemsize : 1
// define: WIN = win_h == win_w and (win_h == 2 or win_h == 3) ? win_h : 0
// bind: count = n * c * out_h * out_w
// grid: cdiv(count, 256 * N)
// block: 256
#include "windows.h"

template <typename T, int ALGORITHM, bool WITH_INDEX, bool NHWC, int N, int WIN>
__global__ void __launch_bounds__(256)
pool_unrolled(const T* __restrict__ x, T* __restrict__ y, int* __restrict__ index, int count, int c,
              int in_h, int out_h, int win_h, int pad_h, int stride_h, int in_w, int out_w, int win_w, int pad_w, int stride_w) {
    const pool::Axis<int> h{in_h, out_h, WIN ? WIN : win_h, pad_h, stride_h}, w{in_w, out_w, WIN ? WIN : win_w, pad_w, stride_w};
    const int at = kit::thread_in_grid() * N;
    if (at < count) pool::forward<N>(x, y, index, WITH_INDEX, ALGORITHM, pool::Shape<int>{c, {1, 1, 1, 0, 1}, h, w, NHWC}, at);
}
