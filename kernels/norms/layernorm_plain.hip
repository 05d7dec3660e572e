// One thread for each row, in three passes. It takes every forward problem, and is here to be obviously right.

// op: layernorm
// types: f32 f64 f16 bf16
// grid: cdiv(rows, 64)
// block: 64
// align: 1
#include "plain.h"

template <typename T, typename W>
__global__ void layernorm_plain(const T* x, const T* x2, const W* weight, const W* bias, T* y, float* mean, float* rstd,
                                Size rows, Size cols, Wide<T> eps, bool affine, bool with_x2, bool inplace) {
    plain_forward<true, T, W>(x, x2, weight, bias, y, nullptr, mean, rstd, rows, cols, eps);
}
