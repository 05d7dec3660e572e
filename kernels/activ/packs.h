// out = change(first, second) for each element. A block takes 8 KiB of each tensor, and a thread two packs of 16 bytes.
// `out` may be `first`.
#pragma once

#include "functions.h"

using namespace kit;

constexpr int THREADS = 256, PACKS = 2;

template <bool HAS_SECOND, typename T, typename Change>
__device__ __forceinline__ void each_pack(const T* first, const T* second, T* out, Size count, Change change) {
    constexpr int N = 16 / sizeof(T);
    const Size start = (Size(blockIdx.x) * PACKS * THREADS + threadIdx.x) * N;
    const auto one = [&](T p, T q) { return T(change(Wide<T>(p), Wide<T>(q))); };

    if (Size(blockIdx.x + 1) * PACKS * THREADS * N > count) {  // The last block, if it is not full.
        for (Size at = Size(blockIdx.x) * PACKS * THREADS * N + threadIdx.x; at < count; at += THREADS)
            out[at] = one(first[at], HAS_SECOND ? second[at] : T{});
        return;
    }
    Pack<T, N> firsts[PACKS], seconds[PACKS] = {};
#pragma unroll
    for (int pack = 0; pack < PACKS; ++pack) {
        firsts[pack] = load_whole<N>(first + start + pack * THREADS * N);
        if constexpr (HAS_SECOND) seconds[pack] = load_whole<N>(second + start + pack * THREADS * N);
    }
#pragma unroll
    for (int pack = 0; pack < PACKS; ++pack) {
#pragma unroll
        for (int i = 0; i < N; ++i) firsts[pack].at[i] = one(firsts[pack].at[i], seconds[pack].at[i]);
        store_whole(out + start + pack * THREADS * N, firsts[pack]);
    }
}
