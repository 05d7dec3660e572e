// HIP's names on top of CUDA, for NVRTC.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

typedef __nv_bfloat16 __hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat16 hip_bfloat16;

// A constant, as it is on AMD up to ROCm 6, which also lets reductions unroll. The macro is a name and not a
// number, so that a kernel or a library can still declare its own.
constexpr int hipdriver_warp_size = 32;
#define warpSize hipdriver_warp_size

// HIP's shuffles and votes take no mask, and mean the lanes that are there. __activemask() would not do: it does not
// wait for lanes that a loop has held back. Lanes that have returned do not hold up a full mask.
#define __shfl(...) __shfl_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(0xffffffffu, __VA_ARGS__)
// libcu++ has types of its own called __any and __all. These macros rename them too, which does no harm.
#define __ballot hipdriver_ballot
#define __any hipdriver_any
#define __all hipdriver_all
template <int = 0> HIPDRIVER_INLINE unsigned long long __ballot(int vote) { return __ballot_sync(0xffffffffu, vote); }
template <int = 0> HIPDRIVER_INLINE int __any(int vote) { return __any_sync(0xffffffffu, vote); }
template <int = 0> HIPDRIVER_INLINE int __all(int vote) { return __all_sync(0xffffffffu, vote); }

HIPDRIVER_INLINE unsigned __lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

template <typename T> HIPDRIVER_INLINE T unsafeAtomicAdd(T* address, hipdriver::Same<T> value) { return atomicAdd(address, value); }
template <int = 0, typename T> HIPDRIVER_INLINE T safeAtomicAdd(T* address, hipdriver::Same<T> value) { return atomicAdd(address, value); }

template <int = 0> HIPDRIVER_INLINE void abort() { __trap(); }

// These are only hints about caching.
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) void(*(address) = (value))

// clang's scoped atomics. Every scope is taken as the device, and any order but relaxed as a fence on both sides.
#ifndef __ATOMIC_RELAXED
#define __ATOMIC_RELAXED 0
#define __ATOMIC_CONSUME 1
#define __ATOMIC_ACQUIRE 2
#define __ATOMIC_RELEASE 3
#define __ATOMIC_ACQ_REL 4
#define __ATOMIC_SEQ_CST 5
#endif
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

namespace hipdriver {
template <typename Operation> HIPDRIVER_INLINE auto ordered(int order, Operation operation) {
    if (order != __ATOMIC_RELAXED) __threadfence();
    const auto result = operation();
    if (order != __ATOMIC_RELAXED) __threadfence();
    return result;
}
}  // namespace hipdriver

template <int = 0, typename T> HIPDRIVER_INLINE T __hip_atomic_fetch_add(T* address, hipdriver::Same<T> value, int order, int) {
    return hipdriver::ordered(order, [=] { return atomicAdd(address, value); });
}
template <int = 0, typename T> HIPDRIVER_INLINE T __hip_atomic_exchange(T* address, hipdriver::Same<T> value, int order, int) {
    return hipdriver::ordered(order, [=] { return atomicExch(address, value); });
}
template <int = 0, typename T> HIPDRIVER_INLINE T __hip_atomic_load(const T* address, int order, int) {
    return hipdriver::ordered(order, [=] { return *static_cast<const volatile T*>(address); });
}
template <int = 0, typename T> HIPDRIVER_INLINE void __hip_atomic_store(T* address, hipdriver::Same<T> value, int order, int) {
    hipdriver::ordered(order, [=] {
        *static_cast<volatile T*>(address) = value;
        return value;
    });
}

#if __CUDA_ARCH__ < 800
#include "hipdriver/wave_reductions.h"

template <int = 0> HIPDRIVER_INLINE __nv_bfloat16 __hfma(__nv_bfloat16 p, __nv_bfloat16 q, __nv_bfloat16 r) {
    return __double2bfloat16(double(float(p)) * float(q) + float(r));
}
template <int = 0> HIPDRIVER_INLINE __nv_bfloat162 __hfma2(__nv_bfloat162 p, __nv_bfloat162 q, __nv_bfloat162 r) {
    return {__hfma(p.x, q.x, r.x), __hfma(p.y, q.y, r.y)};
}
#endif

// <cmath> works in double on an integer, and on arguments of different types. NVRTC alone finds such calls ambiguous.
#define HIPDRIVER_UNARY(name)                                                   \
    template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>     \
    HIPDRIVER_INLINE auto name(T x) { return name(double(x)); }
HIPDRIVER_UNARY(exp) HIPDRIVER_UNARY(exp2) HIPDRIVER_UNARY(expm1) HIPDRIVER_UNARY(log) HIPDRIVER_UNARY(log2)
HIPDRIVER_UNARY(log10) HIPDRIVER_UNARY(log1p) HIPDRIVER_UNARY(sqrt) HIPDRIVER_UNARY(rsqrt) HIPDRIVER_UNARY(cbrt)
HIPDRIVER_UNARY(fabs) HIPDRIVER_UNARY(sin) HIPDRIVER_UNARY(cos) HIPDRIVER_UNARY(tan) HIPDRIVER_UNARY(asin)
HIPDRIVER_UNARY(acos) HIPDRIVER_UNARY(atan) HIPDRIVER_UNARY(sinh) HIPDRIVER_UNARY(cosh) HIPDRIVER_UNARY(tanh)
HIPDRIVER_UNARY(erf) HIPDRIVER_UNARY(erfc) HIPDRIVER_UNARY(floor) HIPDRIVER_UNARY(ceil) HIPDRIVER_UNARY(trunc)
HIPDRIVER_UNARY(round) HIPDRIVER_UNARY(rint) HIPDRIVER_UNARY(nearbyint) HIPDRIVER_UNARY(isnan) HIPDRIVER_UNARY(isinf)
HIPDRIVER_UNARY(isfinite) HIPDRIVER_UNARY(signbit)
#undef HIPDRIVER_UNARY

namespace hipdriver {
template <typename T, typename U>
constexpr bool NEEDS_DOUBLE = std::is_arithmetic_v<T> && std::is_arithmetic_v<U> && (std::is_integral_v<T> || !std::is_same_v<T, U>);
}  // namespace hipdriver

#define HIPDRIVER_BINARY(name)                                                                   \
    template <typename T, typename U, std::enable_if_t<hipdriver::NEEDS_DOUBLE<T, U>, int> = 0>  \
    HIPDRIVER_INLINE double name(T x, U y) { return name(double(x), double(y)); }
HIPDRIVER_BINARY(pow) HIPDRIVER_BINARY(fmod) HIPDRIVER_BINARY(copysign) HIPDRIVER_BINARY(atan2) HIPDRIVER_BINARY(hypot)
HIPDRIVER_BINARY(fmax) HIPDRIVER_BINARY(fmin)
#undef HIPDRIVER_BINARY
