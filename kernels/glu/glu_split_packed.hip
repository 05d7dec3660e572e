// One thread for each 16-byte pack of y. The gate and the value are two tensors, and y may be the gate.

// op: glu
// types: f32 f64 f16 bf16
// algorithm: silu gelu gelu_tanh
// define: ACTIVATION = algorithm
// bind: count = rows * cols
// grid: cdiv(rows * cols * itemsize, 16 * 128)
// block: 128
#include "gating.h"

template <typename T, int ACTIVATION>
__global__ void __launch_bounds__(128) glu_split_packed(const T* gate, const T* up, T* y, Size count, bool inplace) {
    const Size first = thread_in_grid() * Size(16 / sizeof(T));
    if (first < count) gate_pack(ACTIVATION, gate + first, up + first, y + first, count - first, true);
}
