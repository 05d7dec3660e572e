// __half, and bf16 under all its names.
#pragma once

#include "hipdriver/bfloat16.h"

#ifdef __FLT16_MAX__
#define HIPDRIVER_HAS_FLOAT16
#endif

namespace hipdriver {

struct HalfFormat {
#if defined(HIPDRIVER_HAS_FLOAT16) && (defined(__F16C__) || defined(__aarch64__))
    HIPDRIVER_INLINE static uint16_t pack(float value) { return __builtin_bit_cast(uint16_t, _Float16(value)); }
    HIPDRIVER_INLINE static float unpack(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }
#else
    HIPDRIVER_INLINE static uint16_t pack(float value) {
        const uint32_t sign = __float_as_uint(value) >> 16 & 0x8000, bits = __float_as_uint(value) & 0x7fffffff;
        if (bits > 0x7f800000) return sign | 0x7e00 | (bits >> 13 & 0x3ff);
        if (bits >= 0x477ff000) return sign | 0x7c00;
        // Beside 0.5, a float's last bit is worth 2^-24, so the addition itself rounds to a subnormal half.
        if (bits < 0x38800000) return sign | (__float_as_uint(__uint_as_float(bits) + 0.5f) & 0x7ff);
        return sign | (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13;
    }
    HIPDRIVER_INLINE static float unpack(uint16_t bits) {
        const uint32_t sign = uint32_t(bits & 0x8000) << 16, rest = uint32_t(bits & 0x7fff) << 13;
        if (rest >= 0x0f800000) return __uint_as_float(sign | 0x7f800000 | rest | (rest > 0x0f800000) << 22);
        return __uint_as_float(sign | __float_as_uint(rest < 0x800000 ? float(bits & 0x3ff) * 0x1p-24f : __uint_as_float(rest + 0x38000000)));
    }
#endif
};

}  // namespace hipdriver

typedef hipdriver::Narrow<hipdriver::HalfFormat> __half, half;
typedef hipdriver::NarrowPair<hipdriver::HalfFormat> __half2, half2;
typedef hipdriver::NarrowRaw<hipdriver::HalfFormat> __half_raw;
typedef __hip_bfloat16 hip_bfloat16;
HIPDRIVER_CONVERSIONS(__half, __half2, half)
HIPDRIVER_INTRINSICS(__half, __half2)
