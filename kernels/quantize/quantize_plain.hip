// One thread for each group, in two passes. It takes every problem, and is here to be obviously right.

// op: quantize
// types: f32->i8 f16->i8 bf16->i8 f32->e4m3 f16->e4m3 bf16->e4m3 f32->e5m2 f16->e5m2 bf16->e5m2 f32->e4m3fnuz f16->e4m3fnuz bf16->e4m3fnuz f32->e5m2fnuz f16->e5m2fnuz bf16->e5m2fnuz
// bind: largest = out_dtype == i8 ? 127 : out_dtype == e4m3 ? 448 : out_dtype == e4m3fnuz ? 240 : 57344
// grid: cdiv(rows * cols / group, 64)
// block: 64
// align: 1
#include "rounding.h"

template <typename T, typename Q>
__global__ void quantize_plain(const T* x, Q* q, float* scale, Size rows, Size cols, Size group, float largest) {
    const Size id = thread_in_grid(), first = id * group;
    if (first >= rows * cols) return;
    float peak = 0;
    for (Size at = first; at < first + group; ++at) peak = fmaxf(peak, fabsf(float(x[at])));
    scale[id] = scale_for(peak, largest);
    for (Size at = first; at < first + group; ++at) q[at] = rounded<Q>(float(x[at]) / scale[id]);
}
