// CUDA's names, and what hiprtc leaves out, on top of HIP. It needs none of ROCm's own header files.
#pragma once

#define HIPDRIVER_HAS_FLOAT16

#include "hipdriver/bfloat16.h"

#undef assert
#define assert(condition) ((condition) ? void() : __builtin_trap())

// A wave's lanes run in step, so a mask adds nothing to a shuffle.
#define __shfl_sync(mask, ...) __shfl(__VA_ARGS__)
#define __shfl_up_sync(mask, ...) __shfl_up(__VA_ARGS__)
#define __shfl_down_sync(mask, ...) __shfl_down(__VA_ARGS__)
#define __shfl_xor_sync(mask, ...) __shfl_xor(__VA_ARGS__)
#define __ballot_sync(mask, vote) (__ballot(vote) & hipdriver::lanes(mask))
#define __any_sync(mask, vote) (__ballot_sync(mask, vote) != 0)
#define __all_sync(mask, vote) (__ballot_sync(mask, !(vote)) == 0)
#define __activemask() __ballot(1)
#define __syncwarp(...) hipdriver::sync_wave()
#define __trap() __builtin_trap()
#define __grid_constant__
// hiprtc has cooperative groups of its own, but no reduce.
#define cooperative_groups hipdriver_cooperative_groups

namespace hipdriver {

// A 32-bit mask cannot name half of a wave of 64, so it stands for every lane.
template <typename Mask> HIPDRIVER_INLINE uint64_t lanes(Mask mask) { return sizeof(Mask) * 8 < HIPDRIVER_WAVE ? ~0ull : mask; }

HIPDRIVER_INLINE void sync_wave() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Adds to a 16-bit or a paired value by compare-and-swap on the aligned word that holds it.
template <typename T> HIPDRIVER_INLINE T add_in_word(T* address, T value) {
    using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    unsigned* word = reinterpret_cast<unsigned*>(reinterpret_cast<uintptr_t>(address) & ~uintptr_t(3));
    const int shift = reinterpret_cast<uintptr_t>(address) % 4 * 8;
    for (unsigned seen = *word;;) {
        const T old = bit_cast<T>(Bits(seen >> shift));
        const unsigned next = (seen & ~(unsigned(Bits(~0u)) << shift)) | unsigned(bit_cast<Bits>(T(old + value))) << shift;
        const unsigned found = atomicCAS(word, seen, next);
        if (found == seen) return old;
        seen = found;
    }
}

}  // namespace hipdriver

#define HIPDRIVER_ATOMIC_ADD(T) \
    template <int = 0> HIPDRIVER_INLINE T atomicAdd(T* address, T value) { return hipdriver::add_in_word(address, value); }
HIPDRIVER_ATOMIC_ADD(__half)
HIPDRIVER_ATOMIC_ADD(__half2)
HIPDRIVER_ATOMIC_ADD(hip_bfloat16)
HIPDRIVER_ATOMIC_ADD(__hip_bfloat16)
HIPDRIVER_ATOMIC_ADD(__hip_bfloat162)
#undef HIPDRIVER_ATOMIC_ADD
