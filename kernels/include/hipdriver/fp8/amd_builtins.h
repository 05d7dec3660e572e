// AMD's instructions that convert fp8, for the emulator. Their format is the architecture's: "fp8" means its e4m3, and
// "bf8" its e5m2. They do not saturate.
#pragma once

#include "hipdriver/fp8/types.h"

namespace hipdriver::fp8 {

typedef float TwoFloats __attribute__((vector_size(8)));

#define HIPDRIVER_FP8_BUILTINS(word, FORMAT)                                                                      \
    /* Replaces one half of `old` with two codes. */                                                              \
    HIPDRIVER_INLINE int __builtin_amdgcn_cvt_pk_##word##_f32(float low, float high, int old, bool upper_half) {  \
        const uint32_t codes = join_codes(encode(low, FORMAT, false), encode(high, FORMAT, false));               \
        return upper_half ? (old & 0x0000ffffu) | codes << 16 : (old & 0xffff0000u) | codes;                      \
    }                                                                                                             \
    HIPDRIVER_INLINE float __builtin_amdgcn_cvt_f32_##word(int codes, int byte) { return decode(codes >> 8 * byte, FORMAT); } \
    HIPDRIVER_INLINE TwoFloats __builtin_amdgcn_cvt_pk_f32_##word(int codes, bool upper_half) {                   \
        if (upper_half) codes >>= 16;                                                                             \
        return TwoFloats{decode(codes, FORMAT), decode(codes >> 8, FORMAT)};                                      \
    }
HIPDRIVER_FP8_BUILTINS(fp8, HIPDRIVER_AMD_FP8_IS_FNUZ ? E4M3_FNUZ : E4M3)
HIPDRIVER_FP8_BUILTINS(bf8, HIPDRIVER_AMD_FP8_IS_FNUZ ? E5M2_FNUZ : E5M2)
#undef HIPDRIVER_FP8_BUILTINS

}  // namespace hipdriver::fp8
