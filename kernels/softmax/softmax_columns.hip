// Softmax along a middle axis, as over the channels of NCHW. See columns in strategies.h.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, N = inner % 4 == 0 and itemsize <= 4 ? 4 : 1
// define: DOWN = min(1 << clog2(cdiv(length, 8)), N == 4 and length > 512 ? 64 : 32), ACROSS = DOWN == 64 ? 8 : max(128 / DOWN, 16)
// grid: cdiv(outer * inner / N, ACROSS)
// block: ACROSS, DOWN
#include "strategies.h"

template <typename T, bool IS_LOG, int N>
__global__ void __launch_bounds__(512)
softmax_columns(const T* __restrict__ x, T* __restrict__ y, Size outer, Size length, Size inner, Wide<T> alpha, Wide<T> beta) {
    columns<N>(Forward<T, IS_LOG>{x, y, alpha, beta}, outer, length, inner);
}
