// The gradient of softmax of contiguous rows, each taken by one block. See whole_rows in strategies.h.
//
// AMD's compiler keeps bf16 unpacked, so a thread's SHARE of packs is then half as large.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// define: ALIGNED = length * itemsize % 16 == 0, PACKS = cdiv(length * itemsize, 16)
// define: SHARE = dtype == bf16 and wave == 64 ? 2 : 4, LONG = PACKS > SHARE * 1024
// requires: PACKS <= 4 * 1024 or (PACKS <= 16 * 1024 and outer >= processors)
// define: THREADS = min(1 << clog2(max(cdiv(PACKS, SHARE), min(PACKS, 8))), 1024), ROWS = max(128 / THREADS, 1)
// grid: cdiv(outer, ROWS)
// block: THREADS, ROWS
#include "strategies.h"

template <typename T, bool IS_LOG, bool HAS_BETA, bool ALIGNED, bool LONG, int SHARE>
__global__ void __launch_bounds__(1024)
softmax_backward_rows(const T* __restrict__ y, const T* __restrict__ dy, T* __restrict__ dx, Size outer, int length, Wide<T> alpha, Wide<T> beta) {
    whole_rows<SHARE, ALIGNED, LONG>(Backward<T, IS_LOG, HAS_BETA>{y, dy, dx, alpha, beta}, outer, length);
}
