// A reduction as a value that takes in terms, and that combines with another of its kind in any order.
#pragma once

#include "algorithms.h"

// With INDEXED, it also keeps the position of the first winner.
template <typename Real, int ALGORITHM, bool INDEXED> struct Part {
    Real value;
    int position;

    static __device__ Part empty() { return {identity<Real>(ALGORITHM), INT_MAX}; }

    static __device__ Part combine(Part p, Part q) {
        if constexpr (!INDEXED) return {combined(ALGORITHM, p.value, q.value), 0};
        const bool is_better = ALGORITHM == MIN ? q.value < p.value : q.value > p.value;
        return is_better || (q.value == p.value && q.position < p.position) ? q : p;
    }

    __device__ Part exchanged(int bits) const { return {__shfl_xor(value, bits), INDEXED ? __shfl_xor(position, bits) : 0}; }

    template <typename T> __device__ void take(T x, int at) { *this = combine(*this, {term_of(ALGORITHM, Real(x)), at}); }
};

// Where results go. While a reduction is shared among several blocks, each leaves its part in the workspace.
template <typename Out, typename Real, int ALGORITHM, bool INDEXED> struct Results {
    using Total = Part<Real, ALGORITHM, INDEXED>;
    Out* y;
    int* index;
    Total* parts;  // [results, splits]
    int splits, length;
    Real alpha, beta;

    __device__ void store(Size result, Total total) const {
        y[result] = blend(finished(ALGORITHM, total.value, length), alpha, beta, y + result);
        if constexpr (INDEXED) index[result] = total.position;
    }

    __device__ void store_part(Size result, int split, Total part) const {
        if (splits == 1) store(result, part);
        else parts[result * splits + split] = part;
    }
};

// The second launch of a shared reduction. Each row of a block combines the parts of one result.
template <typename T, typename Out, int ALGORITHM, bool INDEXED>
__global__ void __launch_bounds__(256)
reduce_parts(const T* x, Out* y, int* index, void* workspace, Size results, int length, int splits, Wide<T> alpha, Wide<T> beta) {
    using Total = Part<Wide<T>, ALGORITHM, INDEXED>;
    const Results<Out, Wide<T>, ALGORITHM, INDEXED> to{y, index, static_cast<Total*>(workspace), splits, length, alpha, beta};
    const Size result = Size(blockIdx.x) * blockDim.y + threadIdx.y;
    Total total = Total::empty();
    if (result < results)
        for (int split = threadIdx.x; split < splits; split += blockDim.x) total = Total::combine(total, to.parts[result * splits + split]);
    total = reduce_row(total);
    if (result < results && threadIdx.x == 0) to.store(result, total);
}
