// One thread for each softmax's gradient, in two passes. It takes every problem, and is here to be obviously right.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// bind: is_log = algorithm == 2
// grid: cdiv(outer * inner, 64)
// block: 64
// align: 1
#include <hipdriver/kit.h>

using namespace kit;

template <typename T>
__global__ void softmax_backward_plain(const T* y, const T* dy, T* dx, Size outer, Size length, Size inner, bool is_log, Wide<T> alpha, Wide<T> beta) {
    using Real = Wide<T>;
    const Size id = thread_in_grid(), first = id / inner * length * inner + id % inner, end = first + length * inner;
    if (id >= outer * inner) return;
    Real total = 0;
    for (Size at = first; at < end; at += inner) total += is_log ? Real(dy[at]) : Real(y[at]) * Real(dy[at]);
    for (Size at = first; at < end; at += inner) {
        const Real out = Real(y[at]), gradient = Real(dy[at]);
        dx[at] = blend(is_log ? gradient - exp(out) * total : out * (gradient - total), alpha, beta, dx + at);
    }
}
