// An activation in packs of 16 bytes, compiled for one function. y may be x.

// op: activ
// types: f32 f64 f16 bf16
// algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
// grid: cdiv(count * itemsize, 8192)
// block: 256
#include "packs.h"

template <typename T, int ALGORITHM>
__global__ void __launch_bounds__(THREADS)
activ_packs(const T* x, T* y, Size count, bool inplace, Wide<T> alpha, Wide<T> beta, Wide<T> gamma) {
    const activ::Function<Wide<T>> function{ALGORITHM, alpha, beta, gamma};
    each_pack<false>(x, x, y, count, [&](Wide<T> x, Wide<T>) { return function.value(x); });
}
