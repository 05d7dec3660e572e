// The gradient of an activation from its result, in packs of 16 bytes, compiled for one function.

// op: activ
// types: f32 f64 f16 bf16
// algorithm: relu pass logistic tanh softrelu clipped leaky elu
// grid: cdiv(count * itemsize, 8192)
// block: 256
#include "packs.h"

template <typename T, int ALGORITHM>
__global__ void __launch_bounds__(THREADS)
activ_backward_from_y(const T* dy, const T* y, T* dx, Size count, Wide<T> alpha, Wide<T> beta) {
    const activ::Function<Wide<T>> function{ALGORITHM, alpha, beta, 1};
    each_pack<true>(dy, y, dx, count, [&](Wide<T> dy, Wide<T> y) { return dy * function.slope_from_result(y); });
}
