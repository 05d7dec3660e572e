// Softmax of contiguous rows, each taken by one block. See whole_rows in strategies.h.
//
// A thread keeps at MOST eight packs. AMD's compiler keeps bf16 unpacked, so only half as many fit its registers.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// define: ALIGNED = length * itemsize % 16 == 0, PACKS = cdiv(length * itemsize, 16)
// define: MOST = dtype == bf16 and wave == 64 ? 4 : 8, LONG = PACKS > MOST * 1024
// requires: PACKS <= 8 * 1024 or (PACKS <= 32 * 1024 and outer >= processors)
// define: SHARE = PACKS > 512 and (itemsize <= 2 or PACKS > 2048) ? MOST : PACKS <= 16 ? 2 : 4
// define: THREADS = min(1 << clog2(max(cdiv(PACKS, SHARE), min(PACKS, 8))), 1024), ROWS = max(128 / THREADS, 1)
// grid: cdiv(outer, ROWS)
// block: THREADS, ROWS
#include "strategies.h"

template <typename T, bool IS_LOG, bool HAS_BETA, bool ALIGNED, bool LONG, int SHARE>
__global__ void __launch_bounds__(1024)
softmax_rows(const T* __restrict__ x, T* __restrict__ y, Size outer, int length, Wide<T> alpha, Wide<T> beta) {
    whole_rows<SHARE, ALIGNED, LONG>(Forward<T, IS_LOG, HAS_BETA>{x, y, alpha, beta}, outer, length);
}
