// The gradient of an activation from x, in packs of 16 bytes, compiled for one function.

// op: activ
// types: f32 f64 f16 bf16
// algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
// grid: cdiv(count * itemsize, 8192)
// block: 256
#include "packs.h"

template <typename T, int ALGORITHM>
__global__ void __launch_bounds__(THREADS)
activ_backward_packs(const T* dy, const T* x, T* dx, Size count, Wide<T> alpha, Wide<T> beta, Wide<T> gamma) {
    const activ::Function<Wide<T>> function{ALGORITHM, alpha, beta, gamma};
    each_pack<true>(dy, x, dx, count, [&](Wide<T> dy, Wide<T> x) { return dy * function.slope(x); });
}
