// The four 8-bit float formats, and conversions between them and float.
#pragma once

#ifdef __CUDACC_RTC__
#include <cuda_fp8.h>
#endif

#include "hipdriver/narrow_float.h"

namespace hipdriver::fp8 {

// Both vendors' headers number the formats in this order.
enum Format { E4M3, E5M2, E4M3_FNUZ, E5M2_FNUZ };

constexpr uint32_t SIGN = 0x80;
constexpr int FLOAT_FRACTION_BITS = 23;
constexpr int FLOAT_BIAS = 127;

// The fnuz formats have no infinity and no negative zero. Their only NaN has the bits of a negative zero.
__host__ __device__ constexpr bool is_fnuz(Format format) { return format == E4M3_FNUZ || format == E5M2_FNUZ; }
__host__ __device__ constexpr bool is_e4m3(Format format) { return format == E4M3 || format == E4M3_FNUZ; }
__host__ __device__ constexpr int fraction_bits(Format format) { return is_e4m3(format) ? 3 : 2; }
__host__ __device__ constexpr int bias(Format format) { return (is_e4m3(format) ? 7 : 15) + (is_fnuz(format) ? 1 : 0); }
__host__ __device__ constexpr uint32_t nan_code(Format format) { return is_fnuz(format) ? 0x80 : 0x7f; }

// The code after this one is what an overflow gives: infinity in e5m2, and NaN in the other formats.
__host__ __device__ constexpr uint32_t largest_code(Format format) {
    if (format == E4M3) return 0x7e;
    if (format == E5M2) return 0x7b;
    return 0x7f;
}

HIPDRIVER_INLINE float power_of_two(int exponent) { return __int_as_float((FLOAT_BIAS + exponent) << FLOAT_FRACTION_BITS); }
HIPDRIVER_INLINE float smallest_subnormal(Format format) { return power_of_two(1 - bias(format) - fraction_bits(format)); }

// Returns the code nearest to a magnitude, with ties to even. It can be past the largest code.
__device__ inline uint32_t round_magnitude(float magnitude, Format format) {
    const bool is_subnormal = magnitude < power_of_two(1 - bias(format));
    if (is_subnormal) return uint32_t(rintf(magnitude / smallest_subnormal(format)));

    const int dropped_bits = FLOAT_FRACTION_BITS - fraction_bits(format);
    const uint32_t bits = __float_as_uint(magnitude);
    const uint32_t just_under_half = (1u << (dropped_bits - 1)) - 1;
    const uint32_t last_kept_bit = (bits >> dropped_bits) & 1;
    const uint32_t rounded = (bits + just_under_half + last_kept_bit) >> dropped_bits;
    return rounded - ((FLOAT_BIAS - bias(format)) << fraction_bits(format));
}

__device__ inline uint8_t encode_in_software(float value, Format format, bool saturate) {
    if (value != value) return nan_code(format);
    uint32_t code = round_magnitude(fabsf(value), format);
    if (code > largest_code(format)) code = saturate ? largest_code(format) : largest_code(format) + 1;
    if (code == 0 && is_fnuz(format)) return 0;
    return __float_as_int(value) < 0 ? code | SIGN : code;
}

__device__ inline float decode_in_software(uint8_t code, Format format) {
    const uint32_t unsigned_code = code & ~SIGN;
    float magnitude;
    if (format == E5M2 && unsigned_code == largest_code(format) + 1) {
        magnitude = INFINITY;
    } else if (unsigned_code > largest_code(format) || code == nan_code(format)) {
        return NAN;
    } else if (unsigned_code >> fraction_bits(format) == 0) {
        magnitude = float(unsigned_code) * smallest_subnormal(format);
    } else {
        const uint32_t rebiased = unsigned_code + ((FLOAT_BIAS - bias(format)) << fraction_bits(format));
        magnitude = __uint_as_float(rebiased << (FLOAT_FRACTION_BITS - fraction_bits(format)));
    }
    return code & SIGN ? -magnitude : magnitude;
}

// A GPU converts its own formats with its own instructions, so that a kernel is timed as it would be in its own build.
// The driver defines HIPDRIVER_AMD_FP8_IS_FNUZ, as 1 or 0, for an AMD architecture that has such instructions.

// Returns the code nearest to a value. With `saturate`, a magnitude past the largest, even infinity, gives the largest.
HIPDRIVER_INLINE uint8_t encode(float value, Format format, bool saturate) {
#if defined(__CUDACC_RTC__)
    if (!is_fnuz(format)) return __nv_cvt_float_to_fp8(value, saturate ? __NV_SATFINITE : __NV_NOSAT, __nv_fp8_interpretation_t(format));
#elif defined(HIPDRIVER_AMD_FP8_IS_FNUZ) && !defined(HIPDRIVER_CPU)
    if (is_fnuz(format) == HIPDRIVER_AMD_FP8_IS_FNUZ) {
        const float largest = decode_in_software(largest_code(format), format);
        if (saturate && value == value) value = __builtin_amdgcn_fmed3f(value, -largest, largest);
        if (is_e4m3(format)) return __builtin_amdgcn_cvt_pk_fp8_f32(value, value, 0, false);
        return __builtin_amdgcn_cvt_pk_bf8_f32(value, value, 0, false);
    }
#endif
    return encode_in_software(value, format, saturate);
}

// Returns the value of a code.
HIPDRIVER_INLINE float decode(uint8_t code, Format format) {
#if defined(__CUDACC_RTC__)
    if (!is_fnuz(format)) return __half2float(__nv_cvt_fp8_to_halfraw(code, __nv_fp8_interpretation_t(format)));
#elif defined(HIPDRIVER_AMD_FP8_IS_FNUZ) && !defined(HIPDRIVER_CPU)
    if (is_fnuz(format) == HIPDRIVER_AMD_FP8_IS_FNUZ) {
        return is_e4m3(format) ? __builtin_amdgcn_cvt_f32_fp8(code, 0) : __builtin_amdgcn_cvt_f32_bf8(code, 0);
    }
#endif
    return decode_in_software(code, format);
}

// Returns the letter by which describe.h reports a parameter of this format.
__host__ __device__ constexpr char letter_of(int format) { return "mnMN"[format]; }

}  // namespace hipdriver::fp8
