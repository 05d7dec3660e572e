// One thread for each element of y. It takes every problem, and is here to be obviously right.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 i64 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// grid: cdiv(batch * rows * cols, 256)
// block: 256
// align: 1
#include <hipdriver/kit.h>

using namespace kit;

template <typename T> __global__ void transpose_plain(const T* x, T* y, Size batch, Size rows, Size cols) {
    const Size id = thread_in_grid(), row = id % rows, col = id / rows % cols, z = id / rows / cols;
    if (z < batch) y[id] = x[(z * rows + row) * cols + col];
}
