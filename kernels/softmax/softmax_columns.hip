// Softmax along a middle axis, as over the channels of NCHW. See columns.h.
//
// A thread keeps at MOST as many rows as its registers hold. A block takes a STRIP of so many bytes from each row: wider
// where rows start inside a sector, since its edges then cost more, and narrower where the length needs many threads.
// At its WIDEST it spans about one image, so that a wave's accesses stay together, or enough short ones to fill a block.
// The lower limits for bf16 at 64 lanes and for LONG columns keep AMD's compiler from spilling.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// define: N = min(max(inner & -inner, 1), dtype == bf16 and wave == 64 ? 4 : 16 / itemsize)
// define: MOST = N * itemsize == 16 ? 8 : N == 1 and itemsize <= 4 ? 32 : 16
// define: STRIP = inner * itemsize % 32 == 0 ? (length <= 512 ? 128 : 64) : length <= 256 ? 256 : itemsize > 2 ? 128 : 64
// define: WIDEST = 1 << clog2(max(inner / N, 1024 / max(length, 1), 1))
// define: ACROSS = length <= 8 ? 256 : length <= 32 ? (inner < 4 * N ? 16 : 64) : min(STRIP / (N * itemsize), WIDEST, 64), FEWEST_DOWN = cdiv(64, ACROSS)
// define: DOWN = min(cdiv(max(length, 1), MOST * FEWEST_DOWN) * FEWEST_DOWN, 1024 / ACROSS)
// define: LONG = length > MOST * 1024 / ACROSS, SHARE = LONG ? min(MOST / 2, itemsize == 8 ? 4 : 8) : min(1 << clog2(max(length, 4)), MOST)
// grid: cdiv(outer * inner / N, ACROSS)
// block: ACROSS, DOWN
// shared: N * ACROSS * (DOWN + 2) * 2 * max(itemsize, 4)
#include "columns.h"

template <typename T, bool IS_LOG, bool HAS_BETA, int N, int SHARE, bool LONG>
__global__ void __launch_bounds__(1024)
softmax_columns(const T* __restrict__ x, T* __restrict__ y, Size outer, Size length, Size inner, Wide<T> alpha, Wide<T> beta) {
    whole_columns<N, SHARE, LONG>(Forward<T, IS_LOG, HAS_BETA>{x, y, alpha, beta}, outer, length, inner);
}
