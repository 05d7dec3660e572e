// CUDA's names, and what hiprtc leaves out, on top of HIP. It needs none of ROCm's own header files.
//
// Each release of hiprtc has more names built in, so nothing here may clash with one that it gains. A function is a
// template, which yields to a plain or a more specialised function of the same name. Anything else is behind a macro.
#pragma once

#define HIPDRIVER_HAS_FLOAT16

#include "hipdriver/bfloat16.h"

#undef assert
#define assert(condition) ((condition) ? void() : __builtin_trap())

// ROCm 7's is no constant. The macro is a name and not a number, so that a kernel can still declare its own.
constexpr int hipdriver_warp_size = HIPDRIVER_WAVE;
#define warpSize hipdriver_warp_size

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

// Replaces *address by change(*address) for the whole system, and returns the old value.
template <typename Change> HIPDRIVER_INLINE unsigned update_system(unsigned* address, Change change) {
    for (unsigned seen = *address;;) {
        const unsigned found = atomicCAS_system(address, seen, change(seen));
        if (found == seen) return seen;
        seen = found;
    }
}

}  // namespace hipdriver

#include "hipdriver/wave_reductions.h"

// ROCm 7's refuses CUDA's 32-bit masks.
#define __match_any_sync hipdriver_match_any_sync
template <int = 0, typename Mask, typename T> HIPDRIVER_INLINE auto __match_any_sync(Mask mask, T value) {
    std::conditional_t<HIPDRIVER_WAVE == 64, uint64_t, uint32_t> equal = 0;
    for (uint64_t remaining = __ballot_sync(mask, 1); remaining; remaining &= remaining - 1) {
        const int lane = __builtin_ctzll(remaining);
        if (__shfl(value, lane) == value) equal |= 1ull << lane;
    }
    return equal;
}

// CUDA promises only a sleep of at most twice the time. This is AMD's shortest.
template <int = 0> HIPDRIVER_INLINE void __nanosleep(unsigned) { __builtin_amdgcn_s_sleep(1); }

HIPDRIVER_INTRINSIC(__half, __double2half, (double x), __half(hipdriver::round_to_odd(x)))
HIPDRIVER_OF_TWO(__half, __half2, __hadd_rn, __hadd2_rn, p + q)
HIPDRIVER_OF_TWO(__half, __half2, __hmul_rn, __hmul2_rn, p * q)
HIPDRIVER_INTRINSIC(__half2, __hmax2, (__half2 p, __half2 q), __half2(__hmax(__half(p.x), __half(q.x)), __hmax(__half(p.y), __half(q.y))))
HIPDRIVER_INTRINSIC(__half2, __hmin2, (__half2 p, __half2 q), __half2(__hmin(__half(p.x), __half(q.x)), __hmin(__half(p.y), __half(q.y))))

// bf16 and its pairs are shuffled as their bits.
#define HIPDRIVER_SHUFFLE(name)                                                                                       \
    template <typename T, std::enable_if_t<std::is_same_v<T, __hip_bfloat16> || std::is_same_v<T, __hip_bfloat162>, int> = 0> \
    HIPDRIVER_INLINE T name(T value, int by, int width = warpSize) {                                                  \
        using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;                                          \
        return hipdriver::bit_cast<T>(Bits(name(unsigned(hipdriver::bit_cast<Bits>(value)), by, width)));             \
    }
HIPDRIVER_SHUFFLE(__shfl)
HIPDRIVER_SHUFFLE(__shfl_up)
HIPDRIVER_SHUFFLE(__shfl_down)
HIPDRIVER_SHUFFLE(__shfl_xor)
#undef HIPDRIVER_SHUFFLE

#define HIPDRIVER_ATOMIC_ADD(T) \
    template <int = 0> HIPDRIVER_INLINE T atomicAdd(T* address, T value) { return hipdriver::add_in_word(address, value); }
HIPDRIVER_ATOMIC_ADD(__half)
HIPDRIVER_ATOMIC_ADD(__half2)
HIPDRIVER_ATOMIC_ADD(hip_bfloat16)
HIPDRIVER_ATOMIC_ADD(__hip_bfloat16)
HIPDRIVER_ATOMIC_ADD(__hip_bfloat162)
#undef HIPDRIVER_ATOMIC_ADD

// An operation that is atomic for the whole device is atomic for a block too.
#define HIPDRIVER_FOR_BLOCK(name) \
    template <int = 0, typename... Arguments> HIPDRIVER_INLINE auto name##_block(Arguments... arguments) { return name(arguments...); }
HIPDRIVER_FOR_BLOCK(atomicAdd) HIPDRIVER_FOR_BLOCK(atomicSub) HIPDRIVER_FOR_BLOCK(atomicExch) HIPDRIVER_FOR_BLOCK(atomicCAS)
HIPDRIVER_FOR_BLOCK(atomicMin) HIPDRIVER_FOR_BLOCK(atomicMax) HIPDRIVER_FOR_BLOCK(atomicInc) HIPDRIVER_FOR_BLOCK(atomicDec)
HIPDRIVER_FOR_BLOCK(atomicAnd) HIPDRIVER_FOR_BLOCK(atomicOr) HIPDRIVER_FOR_BLOCK(atomicXor)
#undef HIPDRIVER_FOR_BLOCK

template <int = 0> HIPDRIVER_INLINE unsigned atomicInc_system(unsigned* address, unsigned limit) {
    return hipdriver::update_system(address, [limit](unsigned old) { return old >= limit ? 0 : old + 1; });
}

template <int = 0> HIPDRIVER_INLINE unsigned atomicDec_system(unsigned* address, unsigned limit) {
    return hipdriver::update_system(address, [limit](unsigned old) { return old == 0 || old > limit ? limit : old - 1; });
}
