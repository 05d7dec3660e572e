// op: contiguous
// types: f32 f64 f16 bf16 c64 c128 i8 i32 i64 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// grid: cdiv(count, 256)
// block: 256
// align: 1
#include "each.h"

template <typename T> __global__ void contiguous_each(const T* x, T* y, const Strided* geometry, Size count) {
    each(x, y, geometry, count, [](T value) { return value; });
}
