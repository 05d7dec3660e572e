// One thread for each row of dx, and then one for each column of dweight. It takes every backward problem.

// op: rmsnorm
// types: f32 f64 f16 bf16
// block: 64
// align: 1
// launch: input_gradient
// grid: cdiv(rows, 64)
// launch: parameter_gradients
// grid: affine ? cdiv(cols, 64) : 0
#include "plain.h"

template <typename T, typename W>
__global__ void input_gradient(const T* x, const T* dy, const W* weight, const float* rstd, T* dx, Size rows, Size cols, bool affine) {
    plain_input_gradient<false>(x, dy, weight, nullptr, rstd, dx, rows, cols);
}

template <typename T, typename G>
__global__ void parameter_gradients(const T* x, const T* dy, const float* rstd, G* dweight, Size rows, Size cols) {
    plain_parameter_gradients<T, G>(x, dy, nullptr, rstd, dweight, nullptr, rows, cols);
}
