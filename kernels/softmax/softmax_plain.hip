// One thread for each softmax, in three passes. It takes every problem, and is here to be obviously right.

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
__global__ void softmax_plain(const T* x, T* y, Size outer, Size length, Size inner, bool is_log, Wide<T> alpha, Wide<T> beta) {
    using Real = Wide<T>;
    const Size id = thread_in_grid(), first = id / inner * length * inner + id % inner, end = first + length * inner;
    if (id >= outer * inner) return;
    Real top = -INFINITY, total = 0;
    for (Size at = first; at < end; at += inner) top = fmax(top, Real(x[at]));
    for (Size at = first; at < end; at += inner) total += exp(Real(x[at]) - top);
    for (Size at = first; at < end; at += inner) {
        const Real shifted = Real(x[at]) - top;
        y[at] = blend(is_log ? shifted - log(total) : exp(shifted) / total, alpha, beta, y + at);
    }
}
