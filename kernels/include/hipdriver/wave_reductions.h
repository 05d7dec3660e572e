// __reduce_add_sync, __reduce_min_sync and __reduce_max_sync from shuffles, for AMD and for NVIDIA before Ampere.
#pragma once

namespace hipdriver {

template <typename Mask, typename T, typename Combine> HIPDRIVER_INLINE T reduce_wave(Mask mask, T value, Combine combine) {
    unsigned long long remaining = __ballot_sync(mask, 1);
    if (__popcll(remaining) == HIPDRIVER_WAVE) {
        for (int bits = HIPDRIVER_WAVE / 2; bits > 0; bits /= 2) value = combine(value, __shfl_xor_sync(mask, value, bits));
        return value;
    }
    // Only some lanes take part, so each is read in turn.
    T result = __shfl_sync(mask, value, __ffsll(remaining) - 1);
    while (remaining &= remaining - 1) result = combine(result, __shfl_sync(mask, value, __ffsll(remaining) - 1));
    return result;
}

}  // namespace hipdriver

// ROCm 7 has its own, which refuse CUDA's 32-bit masks. Ours have other names so that the two never meet.
#define __reduce_add_sync hipdriver_reduce_add_sync
#define __reduce_min_sync hipdriver_reduce_min_sync
#define __reduce_max_sync hipdriver_reduce_max_sync
#define HIPDRIVER_REDUCTION(name, combined)                                                   \
    template <int = 0, typename Mask, typename T> HIPDRIVER_INLINE T name(Mask mask, T value) { \
        return hipdriver::reduce_wave(mask, value, [](T p, T q) { return combined; });        \
    }
HIPDRIVER_REDUCTION(__reduce_add_sync, p + q)
HIPDRIVER_REDUCTION(__reduce_min_sync, q < p ? q : p)
HIPDRIVER_REDUCTION(__reduce_max_sync, p < q ? q : p)
#undef HIPDRIVER_REDUCTION
