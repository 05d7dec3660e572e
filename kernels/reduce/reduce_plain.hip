// One thread for each result, over any axes. It takes every problem, and is here to be obviously right.

// op: reduce
// types: f32 f64 f16 bf16 f16->f32 bf16->f32
// algorithm: sum prod min max amax mean norm1 norm2
// grid: cdiv(outer * inner, 64)
// block: 64
// align: 8
#include "algorithms.h"
#include "geometry.h"

template <typename T, typename Out, typename Index>
__global__ void reduce_plain(const T* x, Out* y, Index* index, const Geometry* geometry, Size outer, Size length, Size inner, int algorithm,
                             bool with_index, Wide<T> alpha, Wide<T> beta) {
    using Real = Wide<T>;
    const Size result = thread_in_grid();
    if (result >= outer * inner) return;
    x += geometry->kept.offset(result);
    Real total = identity<Real>(algorithm);
    Size winner = -1;
    for (Size at = 0; at < length; ++at) {
        const Real term = term_of(algorithm, Real(x[geometry->reduced.offset(at)])), next = combined(algorithm, total, term);
        if (next == term && (next != total || winner < 0)) winner = at;
        total = next;
    }
    y[result] = blend(finished(algorithm, total, length), alpha, beta, y + result);
    if (with_index) index[result] = winner;
}
