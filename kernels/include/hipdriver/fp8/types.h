// The fp8 types and conversion functions of both vendors, which differ only in what the macros' parameters say.
#pragma once

#include "hipdriver/fp8/formats.h"

namespace hipdriver::fp8 {

// The bits of two 16-bit floats, for a back end that has no such type.
template <typename Pair> struct alignas(4) RawPair {
    unsigned short x, y;

    RawPair() = default;
    HIPDRIVER_INLINE RawPair(const Pair& pair) : x(bit_cast<unsigned short>(pair.x)), y(bit_cast<unsigned short>(pair.y)) {}
    HIPDRIVER_INLINE operator Pair() const { return bit_cast<Pair>(*this); }
};

#ifdef HIPDRIVER_CPU
typedef RawPair<__half2> __half2_raw;
#else
using ::__half2_raw;
#endif
#ifdef __CUDACC_RTC__
using ::__nv_bfloat162_raw;
#else
typedef RawPair<__nv_bfloat162> __nv_bfloat162_raw;
#endif
typedef __nv_bfloat162_raw __hip_bfloat162_raw;

HIPDRIVER_INLINE uint16_t join_codes(uint8_t low, uint8_t high) { return low | high << 8; }
template <typename Pair> HIPDRIVER_INLINE float2 widen_pair(const Pair& pair) { return make_float2(__low2float(pair), __high2float(pair)); }

// Returns a decoded value as an integer: rounded towards zero, limited to the type's range, and 0 for NaN.
template <typename Integer> HIPDRIVER_INLINE Integer to_integer(float value) {
    if constexpr (std::is_same_v<Integer, bool>) {
        return value != 0;
    } else {
        constexpr int VALUE_BITS = 8 * sizeof(Integer) - (std::is_signed_v<Integer> ? 1 : 0);
        constexpr Integer HIGHEST = Integer(~0ull >> (64 - VALUE_BITS));
        constexpr Integer LOWEST = Integer(~HIGHEST);
        if (value != value) return 0;
        if (value >= float(HIGHEST)) return HIGHEST;
        if (value <= float(LOWEST)) return LOWEST;
        return Integer(value);
    }
}

}  // namespace hipdriver::fp8

// A vendor's conversion functions, given its PREFIX##_cvt_float_to_fp8. PREFIX is __nv or __hip.
#define HIPDRIVER_FP8_FUNCTIONS(PREFIX)                                                                                      \
    typedef unsigned char PREFIX##_fp8_storage_t;                                                                            \
    typedef unsigned short PREFIX##_fp8x2_storage_t;                                                                         \
    typedef unsigned PREFIX##_fp8x4_storage_t;                                                                               \
    HIPDRIVER_FP8_ENCODER(PREFIX, double, double, round_to_odd(value))                                                       \
    HIPDRIVER_FP8_ENCODER(PREFIX, halfraw, __half_raw, __half2float(value))                                                  \
    HIPDRIVER_FP8_ENCODER(PREFIX, bfloat16raw, __nv_bfloat16_raw, __bfloat162float(value))                                   \
    HIPDRIVER_FP8_PAIR_ENCODER(PREFIX, float2, float2, float, value)                                                         \
    HIPDRIVER_FP8_PAIR_ENCODER(PREFIX, double2, double2, double, value)                                                      \
    HIPDRIVER_FP8_PAIR_ENCODER(PREFIX, halfraw2, __half2_raw, float, widen_pair<__half2>(value))                             \
    HIPDRIVER_FP8_PAIR_ENCODER(PREFIX, bfloat16raw2, __nv_bfloat162_raw, float, widen_pair<__nv_bfloat162>(value))           \
    HIPDRIVER_INLINE __half_raw PREFIX##_cvt_fp8_to_halfraw(uint8_t code, PREFIX##_fp8_interpretation_t format) {            \
        return __float2half(decode(code, Format(format)));                                                                   \
    }                                                                                                                        \
    HIPDRIVER_INLINE __half2_raw PREFIX##_cvt_fp8x2_to_halfraw2(uint16_t codes, PREFIX##_fp8_interpretation_t format) {      \
        return __floats2half2_rn(decode(codes, Format(format)), decode(codes >> 8, Format(format)));                         \
    }

#define HIPDRIVER_FP8_ENCODER(PREFIX, word, Value, as_float)                                                                 \
    HIPDRIVER_INLINE uint8_t PREFIX##_cvt_##word##_to_fp8(Value value, PREFIX##_saturation_t saturation,                     \
                                                          PREFIX##_fp8_interpretation_t format) {                            \
        return PREFIX##_cvt_float_to_fp8(as_float, saturation, format);                                                      \
    }

#define HIPDRIVER_FP8_PAIR_ENCODER(PREFIX, word, Value, element, as_vector)                                                  \
    HIPDRIVER_INLINE uint16_t PREFIX##_cvt_##word##_to_fp8x2(Value value, PREFIX##_saturation_t saturation,                  \
                                                             PREFIX##_fp8_interpretation_t format) {                         \
        const element##2 pair = as_vector;                                                                                   \
        return join_codes(PREFIX##_cvt_##element##_to_fp8(pair.x, saturation, format),                                       \
                          PREFIX##_cvt_##element##_to_fp8(pair.y, saturation, format));                                      \
    }

// AMD's types have these two members, and kernels pass them to the conversion functions.
#define HIPDRIVER_FP8_DEFAULTS(PREFIX)                                                                                       \
    static constexpr PREFIX##_saturation_t __default_saturation = PREFIX##_saturation_t(1);                                  \
    static constexpr PREFIX##_fp8_interpretation_t __default_interpret = PREFIX##_fp8_interpretation_t(FORMAT);

// A vendor's types for one, two and four values, as the templates NAME##One, NAME##Two and NAME##Four. They all saturate.
// EXPLICIT is `explicit` for NVIDIA, and empty for AMD, whose types convert implicitly.
#define HIPDRIVER_FP8_TYPES(PREFIX, NAME, EXPLICIT)                                                                          \
    template <Format FORMAT> struct NAME##One {                                                                              \
        uint8_t __x;                                                                                                         \
        HIPDRIVER_FP8_DEFAULTS(PREFIX)                                                                                       \
        NAME##One() = default;                                                                                               \
        EXPLICIT HIPDRIVER_INLINE NAME##One(float value)                                                                     \
            : __x(PREFIX##_cvt_float_to_fp8(value, __default_saturation, __default_interpret)) {}                            \
        EXPLICIT HIPDRIVER_INLINE NAME##One(double value) : NAME##One(round_to_odd(value)) {}                                \
        EXPLICIT HIPDRIVER_INLINE NAME##One(__half value) : NAME##One(__half2float(value)) {}                                \
        EXPLICIT HIPDRIVER_INLINE NAME##One(__nv_bfloat16 value) : NAME##One(__bfloat162float(value)) {}                     \
        template <typename Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>                                  \
        EXPLICIT HIPDRIVER_INLINE NAME##One(Integer value) : NAME##One(float(value)) {}                                      \
        EXPLICIT HIPDRIVER_INLINE operator float() const { return decode(__x, FORMAT); }                                     \
        EXPLICIT HIPDRIVER_INLINE operator __half() const { return __float2half(decode(__x, FORMAT)); }                      \
        EXPLICIT HIPDRIVER_INLINE operator __nv_bfloat16() const { return __float2bfloat16(decode(__x, FORMAT)); }           \
        explicit HIPDRIVER_INLINE operator double() const { return decode(__x, FORMAT); }                                    \
        template <typename Integer, std::enable_if_t<std::is_integral_v<Integer>, int> = 0>                                  \
        explicit HIPDRIVER_INLINE operator Integer() const { return to_integer<Integer>(decode(__x, FORMAT)); }              \
    };                                                                                                                       \
    template <Format FORMAT> struct NAME##Two {                                                                              \
        uint16_t __x;                                                                                                        \
        HIPDRIVER_FP8_DEFAULTS(PREFIX)                                                                                       \
        NAME##Two() = default;                                                                                               \
        EXPLICIT HIPDRIVER_INLINE NAME##Two(float2 pair)                                                                     \
            : __x(PREFIX##_cvt_float2_to_fp8x2(pair, __default_saturation, __default_interpret)) {}                          \
        EXPLICIT HIPDRIVER_INLINE NAME##Two(double2 pair)                                                                    \
            : __x(PREFIX##_cvt_double2_to_fp8x2(pair, __default_saturation, __default_interpret)) {}                         \
        EXPLICIT HIPDRIVER_INLINE NAME##Two(__half2 pair) : NAME##Two(widen_pair(pair)) {}                                   \
        EXPLICIT HIPDRIVER_INLINE NAME##Two(__nv_bfloat162 pair) : NAME##Two(widen_pair(pair)) {}                            \
        EXPLICIT HIPDRIVER_INLINE operator float2() const { return make_float2(decode(__x, FORMAT), decode(__x >> 8, FORMAT)); } \
        EXPLICIT HIPDRIVER_INLINE operator __half2() const { return __floats2half2_rn(decode(__x, FORMAT), decode(__x >> 8, FORMAT)); } \
    };                                                                                                                       \
    template <Format FORMAT> struct NAME##Four {                                                                             \
        uint32_t __x;                                                                                                        \
        HIPDRIVER_FP8_DEFAULTS(PREFIX)                                                                                       \
        NAME##Four() = default;                                                                                              \
        EXPLICIT HIPDRIVER_INLINE NAME##Four(float4 four) : __x(join(make_float2(four.x, four.y), make_float2(four.z, four.w))) {} \
        EXPLICIT HIPDRIVER_INLINE NAME##Four(double4 four) : __x(join(make_double2(four.x, four.y), make_double2(four.z, four.w))) {} \
        EXPLICIT HIPDRIVER_INLINE NAME##Four(__half2 low, __half2 high) : __x(join(low, high)) {}                            \
        EXPLICIT HIPDRIVER_INLINE NAME##Four(__nv_bfloat162 low, __nv_bfloat162 high) : __x(join(low, high)) {}              \
        EXPLICIT HIPDRIVER_INLINE operator float4() const {                                                                  \
            return make_float4(decode(__x, FORMAT), decode(__x >> 8, FORMAT), decode(__x >> 16, FORMAT), decode(__x >> 24, FORMAT)); \
        }                                                                                                                    \
                                                                                                                             \
    private:                                                                                                                 \
        template <typename Pair> HIPDRIVER_INLINE static uint32_t join(Pair low, Pair high) {                                \
            return NAME##Two<FORMAT>(low).__x | uint32_t(NAME##Two<FORMAT>(high).__x) << 16;                                 \
        }                                                                                                                    \
    };

// The vendor's names for the three types of one format.
#define HIPDRIVER_FP8_NAMES(PREFIX, NAME, FORMAT, suffix) \
    typedef NAME##One<FORMAT> PREFIX##_fp8_##suffix;      \
    typedef NAME##Two<FORMAT> PREFIX##_fp8x2_##suffix;    \
    typedef NAME##Four<FORMAT> PREFIX##_fp8x4_##suffix;
