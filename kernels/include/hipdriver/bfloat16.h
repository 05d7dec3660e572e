// bf16 under both vendors' names, for the emulator and for hiprtc.
#pragma once

#include "hipdriver/narrow_float.h"

namespace hipdriver {

struct Bfloat16Format {
    HIPDRIVER_INLINE static uint16_t pack(float value) {
        const uint32_t bits = bit_cast<uint32_t>(value);
        return (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    HIPDRIVER_INLINE static float unpack(uint16_t bits) { return bit_cast<float>(uint32_t(bits) << 16); }
};

}  // namespace hipdriver

typedef hipdriver::Narrow<hipdriver::Bfloat16Format> __hip_bfloat16, __nv_bfloat16;
typedef hipdriver::NarrowPair<hipdriver::Bfloat16Format> __hip_bfloat162, __nv_bfloat162;
typedef hipdriver::NarrowRaw<hipdriver::Bfloat16Format> __hip_bfloat16_raw, __nv_bfloat16_raw;
HIPDRIVER_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)
HIPDRIVER_INTRINSICS(__hip_bfloat16, __hip_bfloat162)
