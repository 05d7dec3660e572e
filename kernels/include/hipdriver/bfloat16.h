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

namespace own_bfloat16 {
typedef Narrow<Bfloat16Format> __hip_bfloat16;
typedef NarrowPair<Bfloat16Format> __hip_bfloat162;
typedef NarrowRaw<Bfloat16Format> __hip_bfloat16_raw;
}  // namespace own_bfloat16

}  // namespace hipdriver

// Newer hiprtc has these types built in. A name that is qualified with :: means the compiler's type if there is one,
// and otherwise ours. The bare name would be ambiguous where both exist, so from here on it stands for that choice.
using namespace hipdriver::own_bfloat16;
typedef ::__hip_bfloat16 __nv_bfloat16, hipdriver_bfloat16;
typedef ::__hip_bfloat162 __nv_bfloat162, hipdriver_bfloat162;
typedef ::__hip_bfloat16_raw __nv_bfloat16_raw, hipdriver_bfloat16_raw;
#ifndef HIPDRIVER_CPU
#define __hip_bfloat16 hipdriver_bfloat16
#define __hip_bfloat162 hipdriver_bfloat162
#define __hip_bfloat16_raw hipdriver_bfloat16_raw
#endif

HIPDRIVER_CONVERSIONS(__hip_bfloat16, __hip_bfloat162, bfloat16)
HIPDRIVER_INTRINSICS(__hip_bfloat16, __hip_bfloat162)
