// One thread for each element of y. The gate and the value are two tensors, and y may be the gate.

// op: glu
// types: f32 f64 f16 bf16
// algorithm: silu gelu gelu_tanh
// grid: cdiv(rows * cols, 256)
// block: 256
// align: 1
#include "gating.h"

template <typename T> __global__ void glu_split_plain(const T* gate, const T* up, T* y, Size rows, Size cols, int algorithm, bool inplace) {
    const Size id = thread_in_grid();
    if (id < rows * cols) y[id] = gated(algorithm, gate[id], up[id]);
}
