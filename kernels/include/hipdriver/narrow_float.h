// A 16-bit float and a pair of them, given only the conversions. For back ends that have no such types of their own.
#pragma once

namespace hipdriver {

// Rounding to odd first makes the rounding that follows, to fewer bits, as good as the only one.
HIPDRIVER_INLINE float round_to_odd(double value) {
    const float nearest = float(value);
    if (double(nearest) == value || value != value) return nearest;
    const bool grew = value < 0 ? nearest < value : nearest > value;
    return bit_cast<float>((bit_cast<uint32_t>(nearest) - grew) | 1);
}

template <typename Format> struct Narrow {
    uint16_t data;

    Narrow() = default;
    HIPDRIVER_INLINE Narrow(float value) : data(Format::pack(value)) {}
    HIPDRIVER_INLINE Narrow(double value) : data(Format::pack(round_to_odd(value))) {}
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>> HIPDRIVER_INLINE Narrow(T value) : Narrow(double(value)) {}
    template <typename Other> HIPDRIVER_INLINE explicit Narrow(Narrow<Other> other) : Narrow(float(other)) {}
    // An fp8 type converts both to float and to this type, which would make a cast ambiguous.
    template <typename Fp8, int = Fp8::__default_interpret> HIPDRIVER_INLINE explicit Narrow(Fp8 value) : Narrow(float(value)) {}
    HIPDRIVER_INLINE operator float() const { return Format::unpack(data); }
    HIPDRIVER_INLINE Narrow operator-() const { return bit_cast<Narrow>(uint16_t(data ^ 0x8000)); }
    HIPDRIVER_INLINE static Narrow round_to_bfloat16(float value) { return value; }  // For hip_bfloat16.
};

template <typename Format> struct NarrowRaw {
    unsigned short x;

    NarrowRaw() = default;
    HIPDRIVER_INLINE NarrowRaw(Narrow<Format> value) : x(value.data) {}
    HIPDRIVER_INLINE operator Narrow<Format>() const { return bit_cast<Narrow<Format>>(x); }
};

template <typename Format> struct alignas(4) NarrowPair {
    Narrow<Format> x, y;

    NarrowPair() = default;
    HIPDRIVER_INLINE NarrowPair(Narrow<Format> low, Narrow<Format> high) : x(low), y(high) {}
};

// Two of a kind give their own type, rounded. A mixed pair converts to float.
#define HIPDRIVER_NARROW_OPERATOR(op)                                                                                    \
    template <typename F> HIPDRIVER_INLINE Narrow<F> operator op(Narrow<F> p, Narrow<F> q) { return float(p) op float(q); } \
    template <typename F> HIPDRIVER_INLINE NarrowPair<F> operator op(NarrowPair<F> p, NarrowPair<F> q) {                  \
        return {p.x op q.x, p.y op q.y};                                                                                  \
    }                                                                                                                     \
    template <typename F> HIPDRIVER_INLINE Narrow<F>& operator op##=(Narrow<F>& p, Same<Narrow<F>> q) { return p = p op q; } \
    template <typename F> HIPDRIVER_INLINE NarrowPair<F>& operator op##=(NarrowPair<F>& p, NarrowPair<F> q) { return p = p op q; }
HIPDRIVER_NARROW_OPERATOR(+)
HIPDRIVER_NARROW_OPERATOR(-)
HIPDRIVER_NARROW_OPERATOR(*)
HIPDRIVER_NARROW_OPERATOR(/)
#undef HIPDRIVER_NARROW_OPERATOR

// From the nearest value, steps to the neighbour if the rounding went the way that `wrong` names.
template <typename T> HIPDRIVER_INLINE T round_directed(float value, int wrong) {
    const T nearest(value);
    const float error = float(nearest) - value;
    if (!(error * float(wrong) > 0)) return nearest;
    const uint16_t bits = bit_cast<uint16_t>(nearest);
    const bool is_negative = bits >> 15;
    return bit_cast<T>(uint16_t(bits + (is_negative == (wrong > 0) ? 1 : -1)));
}

}  // namespace hipdriver

// On a GPU these are templates, which yield to any of the same name that the compiler has. They use no more of a type
// than its conversions from and to float, so they serve the compiler's types as well as ours.
#ifdef HIPDRIVER_CPU
#define HIPDRIVER_CONVERSION(Result, name, parameters, value) HIPDRIVER_INLINE Result name parameters { return value; }
#else
#define HIPDRIVER_CONVERSION HIPDRIVER_INTRINSIC
#endif

// CUDA's conversion functions for a type and its pair. `word` is half or bfloat16.
#define HIPDRIVER_CONVERSIONS(T, Pair, word)                                                                           \
    HIPDRIVER_CONVERSION(float, __##word##2float, (T p), float(p))                                                     \
    HIPDRIVER_CONVERSION(T, __float2##word, (float x), T(x))                                                           \
    HIPDRIVER_CONVERSION(T, __float2##word##_rn, (float x), T(x))                                                      \
    HIPDRIVER_CONVERSION(T, __float2##word##_rd, (float x), hipdriver::round_directed<T>(x, 1))                        \
    HIPDRIVER_CONVERSION(T, __float2##word##_ru, (float x), hipdriver::round_directed<T>(x, -1))                       \
    HIPDRIVER_CONVERSION(T, __float2##word##_rz, (float x), hipdriver::round_directed<T>(x, x < 0 ? -1 : 1))           \
    HIPDRIVER_CONVERSION(T, __double2##word, (double x), T(x))                                                         \
    HIPDRIVER_CONVERSION(T, __int2##word##_rn, (int x), T(x))                                                          \
    HIPDRIVER_CONVERSION(int, __##word##2int_rn, (T p), rintf(float(p)))                                               \
    HIPDRIVER_CONVERSION(int, __##word##2int_rz, (T p), float(p))                                                      \
    HIPDRIVER_CONVERSION(unsigned short, __##word##_as_ushort, (T p), hipdriver::bit_cast<unsigned short>(p))          \
    HIPDRIVER_CONVERSION(short, __##word##_as_short, (T p), hipdriver::bit_cast<short>(p))                             \
    HIPDRIVER_CONVERSION(T, __ushort_as_##word, (unsigned short bits), hipdriver::bit_cast<T>(bits))                   \
    HIPDRIVER_CONVERSION(T, __short_as_##word, (short bits), hipdriver::bit_cast<T>(bits))                             \
    HIPDRIVER_CONVERSION(T, __low2##word, (Pair p), p.x)                                                               \
    HIPDRIVER_CONVERSION(T, __high2##word, (Pair p), p.y)                                                              \
    HIPDRIVER_CONVERSION(Pair, __low2##word##2, (Pair p), Pair(p.x, p.x))                                              \
    HIPDRIVER_CONVERSION(Pair, __high2##word##2, (Pair p), Pair(p.y, p.y))                                             \
    HIPDRIVER_CONVERSION(Pair, __lows2##word##2, (Pair p, Pair q), Pair(p.x, q.x))                                     \
    HIPDRIVER_CONVERSION(Pair, __highs2##word##2, (Pair p, Pair q), Pair(p.y, q.y))                                    \
    HIPDRIVER_CONVERSION(Pair, make_##word##2, (T low, T high), Pair(low, high))                                       \
    HIPDRIVER_CONVERSION(Pair, __halves2##word##2, (T low, T high), Pair(low, high))                                   \
    HIPDRIVER_CONVERSION(Pair, __##word##2##word##2, (T p), Pair(p, p))                                                \
    HIPDRIVER_CONVERSION(Pair, __float2##word##2_rn, (float x), Pair(T(x), T(x)))                                      \
    HIPDRIVER_CONVERSION(Pair, __floats2##word##2_rn, (float low, float high), Pair(T(low), T(high)))                  \
    HIPDRIVER_CONVERSION(Pair, __float22##word##2_rn, (float2 p), Pair(T(float(p.x)), T(float(p.y))))                  \
    HIPDRIVER_CONVERSION(float2, __##word##22float2, (Pair p), make_float2(float(p.x), float(p.y)))

// Its arithmetic by name. The types are not deduced, so that a library's own half type converts as it does on a GPU.
#define HIPDRIVER_INTRINSIC(Result, name, parameters, value) template <int = 0> HIPDRIVER_INLINE Result name parameters { return value; }
#define HIPDRIVER_OF_ONE(T, Pair, name, paired, value)       \
    HIPDRIVER_INTRINSIC(T, name, (T p), value)               \
    HIPDRIVER_INTRINSIC(Pair, paired, (Pair p), Pair(name(p.x), name(p.y)))
#define HIPDRIVER_OF_TWO(T, Pair, name, paired, value)       \
    HIPDRIVER_INTRINSIC(T, name, (T p, T q), value)          \
    HIPDRIVER_INTRINSIC(Pair, paired, (Pair p, Pair q), Pair(name(p.x, q.x), name(p.y, q.y)))
#define HIPDRIVER_INTRINSICS(T, Pair)                                                                \
    HIPDRIVER_OF_TWO(T, Pair, __hadd, __hadd2, p + q)                                                \
    HIPDRIVER_OF_TWO(T, Pair, __hadd_rn, __hadd2_rn, p + q)                                          \
    HIPDRIVER_OF_TWO(T, Pair, __hsub, __hsub2, p - q)                                                \
    HIPDRIVER_OF_TWO(T, Pair, __hmul, __hmul2, p * q)                                                \
    HIPDRIVER_OF_TWO(T, Pair, __hmul_rn, __hmul2_rn, p * q)                                          \
    HIPDRIVER_OF_TWO(T, Pair, __hdiv, __h2div, p / q)                                                \
    HIPDRIVER_OF_TWO(T, Pair, __hmax, __hmax2, __builtin_fmaxf(p, q))                                \
    HIPDRIVER_OF_TWO(T, Pair, __hmin, __hmin2, __builtin_fminf(p, q))                                \
    HIPDRIVER_OF_ONE(T, Pair, __hneg, __hneg2, -p)                                                   \
    HIPDRIVER_OF_ONE(T, Pair, __habs, __habs2, __builtin_fabsf(p))                                   \
    HIPDRIVER_OF_ONE(T, Pair, hexp, h2exp, expf(p))                                                  \
    HIPDRIVER_OF_ONE(T, Pair, hexp2, h2exp2, exp2f(p))                                               \
    HIPDRIVER_OF_ONE(T, Pair, hlog, h2log, logf(p))                                                  \
    HIPDRIVER_OF_ONE(T, Pair, hlog2, h2log2, log2f(p))                                               \
    HIPDRIVER_OF_ONE(T, Pair, hsqrt, h2sqrt, sqrtf(p))                                               \
    HIPDRIVER_OF_ONE(T, Pair, hrsqrt, h2rsqrt, rsqrtf(p))                                            \
    HIPDRIVER_OF_ONE(T, Pair, hfloor, h2floor, floorf(p))                                            \
    HIPDRIVER_OF_ONE(T, Pair, hceil, h2ceil, ceilf(p))                                               \
    HIPDRIVER_OF_ONE(T, Pair, hrint, h2rint, rintf(p))                                               \
    HIPDRIVER_OF_ONE(T, Pair, hrcp, h2rcp, 1.0f / float(p))                                          \
    HIPDRIVER_INTRINSIC(T, __hfma, (T p, T q, T r), double(p) * double(q) + double(r))               \
    HIPDRIVER_INTRINSIC(bool, __heq, (T p, T q), float(p) == float(q))                               \
    HIPDRIVER_INTRINSIC(bool, __hne, (T p, T q), float(p) < float(q) || float(p) > float(q))         \
    HIPDRIVER_INTRINSIC(bool, __hlt, (T p, T q), float(p) < float(q))                                \
    HIPDRIVER_INTRINSIC(bool, __hle, (T p, T q), float(p) <= float(q))                               \
    HIPDRIVER_INTRINSIC(bool, __hgt, (T p, T q), float(p) > float(q))                                \
    HIPDRIVER_INTRINSIC(bool, __hge, (T p, T q), float(p) >= float(q))                               \
    HIPDRIVER_INTRINSIC(bool, __hisnan, (T p), __builtin_isnan(float(p)))                            \
    HIPDRIVER_INTRINSIC(int, __hisinf, (T p), (float(p) == INFINITY) - (float(p) == -INFINITY))      \
    HIPDRIVER_INTRINSIC(float, __low2float, (Pair p), p.x)                                           \
    HIPDRIVER_INTRINSIC(float, __high2float, (Pair p), p.y)                                          \
    HIPDRIVER_INTRINSIC(Pair, __lowhigh2highlow, (Pair p), Pair(p.y, p.x))                           \
    HIPDRIVER_INTRINSIC(Pair, __hfma2, (Pair p, Pair q, Pair r), Pair(__hfma(p.x, q.x, r.x), __hfma(p.y, q.y, r.y)))
