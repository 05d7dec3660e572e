// The gradient of an activation, given both x and y as in MIOpen. It reads y where that spares an exponential, and else x.

// op: activ
// types: f32 f64 f16 bf16
// algorithm: relu pass logistic tanh softrelu abs power clipped leaky elu gelu gelu_tanh silu
// grid: cdiv(count * itemsize, 8192)
// block: 256
#include "packs.h"

template <typename T, int ALGORITHM>
__global__ void __launch_bounds__(THREADS)
activ_backward_from_both(const T* dy, const T* x, const T* y, T* dx, Size count, Wide<T> alpha, Wide<T> beta, Wide<T> gamma) {
    constexpr bool READS_Y = ALGORITHM == activ::LOGISTIC || ALGORITHM == activ::TANH;
    const activ::Function<Wide<T>> function{ALGORITHM, alpha, beta, gamma};
    each_pack<true>(dy, READS_Y ? y : x, dx, count, [&](Wide<T> dy, Wide<T> saved) {
        return dy * (READS_Y ? function.slope_from_result(saved) : function.slope(saved));
    });
}
