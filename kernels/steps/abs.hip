// op: abs
// types: f32 f64 f16 bf16 i32
// grid: cdiv(count, 256)
// block: 256
// align: 1
#include "each.h"

template <typename T> __global__ void abs_each(const T* x, T* y, const Strided* geometry, Size count) {
    each(x, y, geometry, count, [](T value) { return T(abs(Wide<T>(value))); });
}
