// dx[index[r], :] += dy[r, :], in packs of N. Each thread has several loads in flight before its first addition.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

// On any GPU. A pair of 16-bit elements is one addition, and must be aligned.
template <typename T, int N> __device__ inline void add_atomically(T* to, const Pack<T, N>& pack) {
    if constexpr (N == 2 && sizeof(T) == 2) {
        using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __hip_bfloat162>;
        atomicAdd(reinterpret_cast<Pair*>(to), Pair(pack.at[0], pack.at[1]));
    } else {
#pragma unroll
        for (int i = 0; i < N; ++i) atomicAdd(to + i, pack.at[i]);
    }
}

// Threads along x run along a row, and each takes SHARE rows. add(to, pack) must be atomic.
template <int N, typename T, typename Index, typename Add>
__device__ __forceinline__ void scatter(const T* dy, const Index* index, T* dx, int* error, Size rows, Size width, Size dx_rows, Size dx_stride, Add add) {
    constexpr int SHARE = 4;
    const unsigned across = cdiv(width / N, blockDim.x);
    const Size col = (Size(blockIdx.x % across) * blockDim.x + threadIdx.x) * N, first = Size(blockIdx.x / across) * blockDim.y * SHARE + threadIdx.y;
    if (col >= width) return;
    Size targets[SHARE];
    Pack<T, N> packs[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const Size row = first + i * blockDim.y;
        if (row < rows) targets[i] = index[row], packs[i] = *reinterpret_cast<const Pack<T, N>*>(dy + row * width + col);
    }
#pragma unroll
    for (int i = 0; i < SHARE && first + i * blockDim.y < rows; ++i) {
        if (targets[i] < -dx_rows || targets[i] >= dx_rows) error[0] = -1;
        else add(dx + (targets[i] < 0 ? targets[i] + dx_rows : targets[i]) * dx_stride + col, packs[i]);
    }
}
