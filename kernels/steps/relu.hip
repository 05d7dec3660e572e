// op: relu
// types: f32 f64 f16 bf16 i32
// grid: cdiv(count, 256)
// block: 256
// align: 1
#include "each.h"

template <typename T> __global__ void relu_each(const T* x, T* y, const Strided* geometry, Size count) {
    each(x, y, geometry, count, [](T value) { return Wide<T>(value) < 0 ? T{} : value; });
}
