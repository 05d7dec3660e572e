// Reduces contiguous rows. Each row of a block takes one row of x, or one of its `splits` stretches.
//
// Threads load whole 16-byte packs at any length: the few elements before the first aligned address and after the last
// go one by one.
#pragma once

#include "part.h"

template <typename T, typename Out, int ALGORITHM, bool INDEXED>
__global__ void __launch_bounds__(256)
reduce_rows(const T* __restrict__ x, Out* __restrict__ y, int* __restrict__ index, void* workspace, Size results, int length, int splits,
            Wide<T> alpha, Wide<T> beta) {
    using Total = Part<Wide<T>, ALGORITHM, INDEXED>;
    constexpr int N = 16 / sizeof(T), IN_FLIGHT = 4;
    const Results<Out, Wide<T>, ALGORITHM, INDEXED> to{y, index, static_cast<Total*>(workspace), splits, length, alpha, beta};
    const Size result = Size(blockIdx.x) * blockDim.y + threadIdx.y;
    const int thread = blockIdx.y * blockDim.x + threadIdx.x, threads = splits * blockDim.x;

    Total total = Total::empty();
    if (result < results) {
        const T* row = x + result * length;
        const int head = min(length, int(-result * length & (N - 1))), packs = (length - head) / N;
        for (int first = thread; first < packs; first += IN_FLIGHT * threads) {
            Pack<T, N> loaded[IN_FLIGHT];
#pragma unroll
            for (int turn = 0; turn < IN_FLIGHT; ++turn)
                if (first + turn * threads < packs) loaded[turn] = load_whole<N>(row + head + (first + turn * threads) * N);
#pragma unroll
            for (int turn = 0; turn < IN_FLIGHT; ++turn)
                if (first + turn * threads < packs)
#pragma unroll
                    for (int i = 0; i < N; ++i) total.take(loaded[turn].at[i], head + (first + turn * threads) * N + i);
        }
        for (int loose = thread; loose < length - packs * N; loose += threads) {
            const int at = loose < head ? loose : loose + packs * N;
            total.take(row[at], at);
        }
    }
    total = reduce_row(total);
    if (result < results && threadIdx.x == 0) to.store_part(result, blockIdx.y, total);
}
