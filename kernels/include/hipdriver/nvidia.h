// HIP's names on top of CUDA, for NVRTC.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

typedef __nv_bfloat16 __hip_bfloat16;
typedef __nv_bfloat162 __hip_bfloat162;
typedef __nv_bfloat16_raw __hip_bfloat16_raw;
typedef __nv_bfloat16 hip_bfloat16;

// A constant, as it is on AMD up to ROCm 6, which also lets reductions unroll.
#define warpSize 32

// HIP's shuffles and votes take no mask, and mean the lanes that are there. __activemask() would not do: it does not
// wait for lanes that a loop has held back. Lanes that have returned do not hold up a full mask.
#define __shfl(...) __shfl_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(0xffffffffu, __VA_ARGS__)
#define __ballot(...) static_cast<unsigned long long>(__ballot_sync(0xffffffffu, __VA_ARGS__))
#define __any(...) __any_sync(0xffffffffu, __VA_ARGS__)
#define __all(...) __all_sync(0xffffffffu, __VA_ARGS__)

HIPDRIVER_INLINE unsigned __lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

template <typename T> HIPDRIVER_INLINE T unsafeAtomicAdd(T* address, hipdriver::Same<T> value) { return atomicAdd(address, value); }

// <cmath> takes an integer as a double. NVRTC alone would find the call ambiguous.
#define HIPDRIVER_OF_INTEGER(name) \
    template <typename T> HIPDRIVER_INLINE std::enable_if_t<std::is_integral_v<T>, double> name(T x) { return name(double(x)); }
HIPDRIVER_OF_INTEGER(fabs) HIPDRIVER_OF_INTEGER(sqrt) HIPDRIVER_OF_INTEGER(exp) HIPDRIVER_OF_INTEGER(exp2)
HIPDRIVER_OF_INTEGER(log) HIPDRIVER_OF_INTEGER(log2) HIPDRIVER_OF_INTEGER(ceil) HIPDRIVER_OF_INTEGER(floor)
#undef HIPDRIVER_OF_INTEGER
