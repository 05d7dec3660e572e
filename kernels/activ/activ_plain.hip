// One thread for each element. It takes every forward problem, and is here to be obviously right.

// op: activ
// types: f32 f64 f16 bf16
// algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
// grid: cdiv(count, 256)
// block: 256
// align: 1
#include "functions.h"

using namespace kit;

template <typename T>
__global__ void activ_plain(const T* x, T* y, Size count, bool inplace, int algorithm, Wide<T> alpha, Wide<T> beta, Wide<T> gamma) {
    const activ::Function<Wide<T>> function{algorithm, alpha, beta, gamma};
    const Size at = thread_in_grid();
    if (at < count) y[at] = T(function.value(Wide<T>(x[at])));
}
