// One thread for each row, in two passes. It takes every forward problem, and is here to be obviously right.

// op: rmsnorm
// types: f32 f64 f16 bf16
// grid: cdiv(rows, 64)
// block: 64
// align: 1
#include "plain.h"

template <typename T, typename W>
__global__ void rmsnorm_plain(const T* x, const W* weight, T* residual, T* y, float* rstd, Size rows, Size cols, Wide<T> eps,
                              bool affine, bool with_residual, bool inplace) {
    plain_forward<false, T, W>(x, residual, weight, nullptr, y, residual, nullptr, rstd, rows, cols, eps);
}
