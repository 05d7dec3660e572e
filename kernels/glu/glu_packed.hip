// One thread for each 16-byte pack of y. A block takes a part of one long row, or several short rows.

// op: glu
// types: f32 f64 f16 bf16
// algorithm: silu gelu gelu_tanh
// define: ACTIVATION = algorithm, ALIGNED = cols * itemsize % 16 == 0, PACKS = cdiv(cols * itemsize, 16)
// define: THREADS = min(1 << clog2(max(PACKS, 1)), 128), ROWS = 128 / THREADS
// bind: parts = cdiv(PACKS, THREADS)
// grid: cdiv(rows, ROWS) * cdiv(PACKS, THREADS)
// block: THREADS, ROWS
#include "gating.h"

template <typename T, int ACTIVATION, bool ALIGNED>
__global__ void __launch_bounds__(128) glu_packed(const T* __restrict__ x, T* __restrict__ y, Size rows, Size cols, unsigned parts) {
    const Size row = Size(blockIdx.x / parts) * blockDim.y + threadIdx.y;
    const Size col = (Size(blockIdx.x % parts) * blockDim.x + threadIdx.x) * Size(16 / sizeof(T));
    if (row >= rows || col >= cols) return;
    const T* gate = x + 2 * row * cols + col;
    gate_pack(ACTIVATION, gate, gate + cols, y + row * cols + col, cols - col, ALIGNED);
}
