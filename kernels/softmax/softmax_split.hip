// Softmax of contiguous rows of any length, each shared among blocks. See split_rows in strategies.h.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// define: ALIGNED = length * itemsize % 16 == 0, STRETCHES = outer * cdiv(length * itemsize, 16384)
// workspace: STRETCHES * 16
// repeat: 2
// grid: STRETCHES
// block: 256
#include "strategies.h"

template <typename T, bool IS_LOG, bool HAS_BETA, bool ALIGNED>
__global__ void __launch_bounds__(256)
softmax_split(const T* __restrict__ x, T* __restrict__ y, void* workspace, Size length, int step, Wide<T> alpha, Wide<T> beta) {
    split_rows<ALIGNED>(Forward<T, IS_LOG, HAS_BETA>{x, y, alpha, beta}, workspace, length, step);
}
