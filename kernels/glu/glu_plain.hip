// One thread for each element of y. A row of x is the gate and then the value.

// op: glu
// types: f32 f64 f16 bf16
// algorithm: silu gelu gelu_tanh
// grid: cdiv(rows * cols, 256)
// block: 256
// align: 1
#include "gating.h"

template <typename T> __global__ void glu_plain(const T* x, T* y, Size rows, Size cols, int algorithm) {
    const Size id = thread_in_grid();
    if (id >= rows * cols) return;
    const T* gate = x + id / cols * 2 * cols + id % cols;
    y[id] = gated(algorithm, gate[0], gate[cols]);
}
