// The gradient of softmax along a middle axis, as over the channels of NCHW. See columns.h.
//
// The sizes are chosen as in softmax_columns.hip, but with two inputs a thread keeps half as many rows.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// define: N = min(max(inner & -inner, 1), 16 / itemsize), MOST = N * itemsize == 16 ? 4 : N == 1 and itemsize <= 4 ? 16 : 8
// define: STRIP = inner * itemsize % 32 == 0 ? (length <= 256 ? 128 : 64) : length <= 128 ? 256 : itemsize > 2 ? 128 : 64
// define: WIDEST = 1 << clog2(max(inner / N, 512 / max(length, 1), 1))
// define: ACROSS = length <= 4 ? 256 : length <= 16 ? 64 : min(STRIP / (N * itemsize), WIDEST, 64), FEWEST_DOWN = cdiv(64, ACROSS)
// define: DOWN = min(cdiv(max(length, 1), MOST * FEWEST_DOWN) * FEWEST_DOWN, 1024 / ACROSS)
// define: LONG = length > MOST * 1024 / ACROSS, SHARE = LONG ? MOST / 2 : min(1 << clog2(max(length, 4)), MOST)
// grid: cdiv(outer * inner / N, ACROSS)
// block: ACROSS, DOWN
// shared: N * ACROSS * (DOWN + 2) * max(itemsize, 4)
#include "columns.h"

template <typename T, bool IS_LOG, bool HAS_BETA, int N, int SHARE, bool LONG>
__global__ void __launch_bounds__(1024)
softmax_backward_columns(const T* __restrict__ y, const T* __restrict__ dy, T* __restrict__ dx, Size outer, Size length, Size inner, Wide<T> alpha, Wide<T> beta) {
    whole_columns<N, SHARE, LONG>(Backward<T, IS_LOG, HAS_BETA>{y, dy, dx, alpha, beta}, outer, length, inner);
}
