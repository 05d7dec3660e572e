// The names of <cuda_fp8.h> and <hip/hip_fp8.h>, on every back end.
//
// This is no part of the prelude, so that other kernels do not wait for it to compile. The driver includes it for a kernel
// that needs it, and then brings out of hipdriver::fp8 each name that the kernel uses and does not declare itself.
#pragma once

#include "hipdriver/fp8/types.h"
#if defined(HIPDRIVER_CPU) && defined(HIPDRIVER_AMD_FP8_IS_FNUZ)
#include "hipdriver/fp8/amd_builtins.h"
#endif

namespace hipdriver::fp8 {

// NVIDIA's names. NVRTC has the real ones.
#ifndef __CUDACC_RTC__
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

HIPDRIVER_INLINE uint8_t __nv_cvt_float_to_fp8(float value, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
    return encode(value, Format(format), saturation == __NV_SATFINITE);
}

HIPDRIVER_FP8_FUNCTIONS(__nv)
HIPDRIVER_FP8_TYPES(__nv, Cuda, explicit)
HIPDRIVER_FP8_NAMES(__nv, Cuda, E4M3, e4m3)
HIPDRIVER_FP8_NAMES(__nv, Cuda, E5M2, e5m2)
#endif

// AMD's names.
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };

// Unlike NVIDIA's, AMD's saturation applies only to finite values.
HIPDRIVER_INLINE uint8_t __hip_cvt_float_to_fp8(float value, __hip_saturation_t saturation, __hip_fp8_interpretation_t format) {
    const bool is_finite = fabsf(value) < INFINITY;
    return encode(value, Format(format), saturation == __HIP_SATFINITE && is_finite);
}

HIPDRIVER_FP8_FUNCTIONS(__hip)
HIPDRIVER_FP8_TYPES(__hip, Hip, )
HIPDRIVER_FP8_NAMES(__hip, Hip, E4M3, e4m3)
HIPDRIVER_FP8_NAMES(__hip, Hip, E5M2, e5m2)
HIPDRIVER_FP8_NAMES(__hip, Hip, E4M3_FNUZ, e4m3_fnuz)
HIPDRIVER_FP8_NAMES(__hip, Hip, E5M2_FNUZ, e5m2_fnuz)

}  // namespace hipdriver::fp8

// What a template parameter gets for an fp8 tensor, if the kernel names no vendor's type of that format.
typedef hipdriver::fp8::__hip_fp8_e4m3 hipdriver_fp8_e4m3;
typedef hipdriver::fp8::__hip_fp8_e5m2 hipdriver_fp8_e5m2;
typedef hipdriver::fp8::__hip_fp8_e4m3_fnuz hipdriver_fp8_e4m3_fnuz;
typedef hipdriver::fp8::__hip_fp8_e5m2_fnuz hipdriver_fp8_e5m2_fnuz;

namespace hipdriver {

// This covers our types, and AMD's own where hiprtc has them.
template <typename T> struct OtherLetter<T, std::void_t<decltype(T::__default_interpret)>> {
    static constexpr char value = sizeof(T) == 1 ? fp8::letter_of(T::__default_interpret) : 'x';
};
#ifdef __CUDACC_RTC__
template <> struct OtherLetter<__nv_fp8_e4m3> { static constexpr char value = fp8::letter_of(fp8::E4M3); };
template <> struct OtherLetter<__nv_fp8_e5m2> { static constexpr char value = fp8::letter_of(fp8::E5M2); };
#endif

}  // namespace hipdriver
