// Reduces along an axis that is not the last. A thread takes N neighbouring columns, and the rows of a block take turns
// along the length, as do the `splits` blocks along y. Both sides of a block are powers of two.
#pragma once

#include "part.h"

template <typename T, typename Out, int ALGORITHM, bool INDEXED, int N>
__global__ void __launch_bounds__(256)
reduce_columns(const T* __restrict__ x, Out* __restrict__ y, int* __restrict__ index, void* workspace, Size results, int length, Size inner,
               int splits, Wide<T> alpha, Wide<T> beta) {
    using Total = Part<Wide<T>, ALGORITHM, INDEXED>;
    constexpr int IN_FLIGHT = 4;
    const Results<Out, Wide<T>, ALGORITHM, INDEXED> to{y, index, static_cast<Total*>(workspace), splits, length, alpha, beta};
    const Size result = thread_in_grid() * N;
    const int step = splits * blockDim.y;

    Total totals[N];
#pragma unroll
    for (int i = 0; i < N; ++i) totals[i] = Total::empty();
    if (result < results) {
        const T* column = x + result / inner * length * inner + result % inner;
        for (int first = blockIdx.y * blockDim.y + threadIdx.y; first < length; first += IN_FLIGHT * step) {
            Pack<T, N> loaded[IN_FLIGHT];
#pragma unroll
            for (int turn = 0; turn < IN_FLIGHT; ++turn)
                if (first + turn * step < length) loaded[turn] = load_whole<N>(column + (first + turn * step) * inner);
#pragma unroll
            for (int turn = 0; turn < IN_FLIGHT; ++turn)
                if (first + turn * step < length)
#pragma unroll
                    for (int i = 0; i < N; ++i) totals[i].take(loaded[turn].at[i], first + turn * step);
        }
    }

    // The lower half of the block's rows hands its totals to the upper half, until one row is left.
    __shared__ Total handed[N][256];
    const int slot = threadIdx.y * blockDim.x + threadIdx.x;
    for (int rows = blockDim.y / 2; rows > 0; rows /= 2) {
        if (threadIdx.y >= rows && threadIdx.y < 2 * rows)
#pragma unroll
            for (int i = 0; i < N; ++i) handed[i][slot] = totals[i];
        __syncthreads();
        if (threadIdx.y < rows)
#pragma unroll
            for (int i = 0; i < N; ++i) totals[i] = Total::combine(totals[i], handed[i][slot + rows * blockDim.x]);
    }
    if (result < results && threadIdx.y == 0)
#pragma unroll
        for (int i = 0; i < N; ++i) to.store_part(result + i, blockIdx.y, totals[i]);
}
