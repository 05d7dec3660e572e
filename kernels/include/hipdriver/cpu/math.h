// <cmath> and the device intrinsics. The fast forms are the accurate ones here.
// All are templates, so that a kernel file's own versions take precedence.
#pragma once

#define HIPDRIVER_FUNCTION(Result, name, parameters, value) \
    template <int = 0> HIPDRIVER_INLINE Result name parameters { return value; }

namespace hipdriver {
// float if every argument is float or narrower, as in <cmath>; integers count as double.
template <typename... T> using Real = std::conditional_t<((std::is_same_v<T, double> || std::is_integral_v<T>) || ...), double, float>;
}  // namespace hipdriver

#define HIPDRIVER_UNARY(name)                                          \
    HIPDRIVER_FUNCTION(float, name##f, (float x), __builtin_##name##f(x)) \
    template <typename T> HIPDRIVER_INLINE hipdriver::Real<T> name(T x) { \
        if constexpr (sizeof(hipdriver::Real<T>) == 4) return __builtin_##name##f(x); \
        else return __builtin_##name(x);                               \
    }
#define HIPDRIVER_BINARY(name)                                                                      \
    HIPDRIVER_FUNCTION(float, name##f, (float x, float y), __builtin_##name##f(x, y))               \
    template <typename T, typename U> HIPDRIVER_INLINE hipdriver::Real<T, U> name(T x, U y) {       \
        if constexpr (sizeof(hipdriver::Real<T, U>) == 4) return __builtin_##name##f(x, y);         \
        else return __builtin_##name(x, y);                                                         \
    }
HIPDRIVER_UNARY(exp) HIPDRIVER_UNARY(exp2) HIPDRIVER_UNARY(expm1) HIPDRIVER_UNARY(log) HIPDRIVER_UNARY(log2)
HIPDRIVER_UNARY(log10) HIPDRIVER_UNARY(log1p) HIPDRIVER_UNARY(sqrt) HIPDRIVER_UNARY(cbrt) HIPDRIVER_UNARY(fabs)
HIPDRIVER_UNARY(sin) HIPDRIVER_UNARY(cos) HIPDRIVER_UNARY(tan) HIPDRIVER_UNARY(tanh) HIPDRIVER_UNARY(erf)
HIPDRIVER_UNARY(sinh) HIPDRIVER_UNARY(cosh) HIPDRIVER_UNARY(atan) HIPDRIVER_UNARY(floor) HIPDRIVER_UNARY(ceil)
HIPDRIVER_UNARY(trunc) HIPDRIVER_UNARY(round) HIPDRIVER_UNARY(rint) HIPDRIVER_UNARY(nearbyint)
HIPDRIVER_UNARY(asin) HIPDRIVER_UNARY(acos) HIPDRIVER_UNARY(erfc)
HIPDRIVER_BINARY(pow) HIPDRIVER_BINARY(fmod) HIPDRIVER_BINARY(copysign) HIPDRIVER_BINARY(atan2) HIPDRIVER_BINARY(hypot)
#undef HIPDRIVER_UNARY
#undef HIPDRIVER_BINARY

// As on a GPU, a NaN loses to any number. Constant expressions, because kernels size their arrays with them.
template <typename T, typename U> HIPDRIVER_INLINE constexpr auto max(T x, U y) -> std::decay_t<decltype(true ? x : y)> { return x > y || y != y ? x : y; }
template <typename T, typename U> HIPDRIVER_INLINE constexpr auto min(T x, U y) -> std::decay_t<decltype(true ? x : y)> { return x < y || y != y ? x : y; }
template <typename T> HIPDRIVER_INLINE constexpr T abs(T x) { return x <= T(0) ? T(0) - x : x; }
template <typename T, typename U> HIPDRIVER_INLINE auto fmax(T x, U y) { return max(hipdriver::Real<T, U>(x), hipdriver::Real<T, U>(y)); }
template <typename T, typename U> HIPDRIVER_INLINE auto fmin(T x, U y) { return min(hipdriver::Real<T, U>(x), hipdriver::Real<T, U>(y)); }
template <typename T, typename U, typename V> HIPDRIVER_INLINE hipdriver::Real<T, U, V> fma(T x, U y, V z) {
    if constexpr (sizeof(hipdriver::Real<T, U, V>) == 4) return __builtin_fmaf(x, y, z);
    else return __builtin_fma(x, y, z);
}
template <typename T> HIPDRIVER_INLINE bool isnan(T x) { return __builtin_isnan(double(x)); }
template <typename T> HIPDRIVER_INLINE bool isinf(T x) { return __builtin_isinf(double(x)); }
template <typename T> HIPDRIVER_INLINE bool isfinite(T x) { return __builtin_isfinite(double(x)); }
template <typename T> HIPDRIVER_INLINE bool signbit(T x) { return __builtin_signbit(double(x)); }
template <typename T> HIPDRIVER_INLINE auto rsqrt(T x) { return 1 / sqrt(x); }

HIPDRIVER_FUNCTION(float, fmaxf, (float x, float y), max(x, y))
HIPDRIVER_FUNCTION(float, fminf, (float x, float y), min(x, y))
HIPDRIVER_FUNCTION(float, fmaf, (float x, float y, float z), fma(x, y, z))
HIPDRIVER_FUNCTION(float, ldexpf, (float x, int power), __builtin_ldexpf(x, power))
HIPDRIVER_FUNCTION(float, rsqrtf, (float x), rsqrt(x))
HIPDRIVER_FUNCTION(float, fdividef, (float x, float y), x / y)
HIPDRIVER_FUNCTION(float, __expf, (float x), expf(x))
HIPDRIVER_FUNCTION(float, exp10f, (float x), pow(10.0, x))
HIPDRIVER_FUNCTION(float, __exp10f, (float x), exp10f(x))
HIPDRIVER_FUNCTION(float, __logf, (float x), logf(x))
HIPDRIVER_FUNCTION(float, __log2f, (float x), log2f(x))
HIPDRIVER_FUNCTION(float, __powf, (float x, float y), powf(x, y))
HIPDRIVER_FUNCTION(float, __sinf, (float x), sinf(x))
HIPDRIVER_FUNCTION(float, __cosf, (float x), cosf(x))
HIPDRIVER_FUNCTION(float, __tanf, (float x), tanf(x))
HIPDRIVER_FUNCTION(float, __log10f, (float x), log10f(x))
HIPDRIVER_FUNCTION(float, __saturatef, (float x), min(max(x, 0.0f), 1.0f))
HIPDRIVER_FUNCTION(float, __fdividef, (float x, float y), x / y)
HIPDRIVER_FUNCTION(float, __frcp_rn, (float x), 1 / x)
HIPDRIVER_FUNCTION(float, __fsqrt_rn, (float x), sqrtf(x))
HIPDRIVER_FUNCTION(float, __frsqrt_rn, (float x), rsqrt(x))
HIPDRIVER_FUNCTION(float, __fadd_rn, (float x, float y), x + y)
HIPDRIVER_FUNCTION(float, __fsub_rn, (float x, float y), x - y)
HIPDRIVER_FUNCTION(float, __fmul_rn, (float x, float y), x * y)
HIPDRIVER_FUNCTION(float, __fdiv_rn, (float x, float y), x / y)
HIPDRIVER_FUNCTION(float, __fmaf_rn, (float x, float y, float z), fma(x, y, z))
HIPDRIVER_FUNCTION(double, __drcp_rn, (double x), 1 / x)
HIPDRIVER_FUNCTION(double, __dsqrt_rn, (double x), sqrt(x))
HIPDRIVER_FUNCTION(double, __dadd_rn, (double x, double y), x + y)
HIPDRIVER_FUNCTION(double, __dsub_rn, (double x, double y), x - y)
HIPDRIVER_FUNCTION(double, __ddiv_rn, (double x, double y), x / y)
HIPDRIVER_FUNCTION(double, __dmul_rn, (double x, double y), x * y)
HIPDRIVER_FUNCTION(double, __fma_rn, (double x, double y, double z), fma(x, y, z))
HIPDRIVER_FUNCTION(float, __ocml_exp_f32, (float x), expf(x))

HIPDRIVER_FUNCTION(int, __float2int_rn, (float x), rintf(x))
HIPDRIVER_FUNCTION(int, __float2int_rz, (float x), x)
HIPDRIVER_FUNCTION(int, __float2int_rd, (float x), floorf(x))
HIPDRIVER_FUNCTION(int, __float2int_ru, (float x), ceilf(x))
HIPDRIVER_FUNCTION(float, __int2float_rn, (int x), x)
HIPDRIVER_FUNCTION(float, __double2float_rn, (double x), x)
HIPDRIVER_FUNCTION(int, __float_as_int, (float x), hipdriver::bit_cast<int>(x))
HIPDRIVER_FUNCTION(unsigned, __float_as_uint, (float x), hipdriver::bit_cast<unsigned>(x))
HIPDRIVER_FUNCTION(float, __int_as_float, (int x), hipdriver::bit_cast<float>(x))
HIPDRIVER_FUNCTION(float, __uint_as_float, (unsigned x), hipdriver::bit_cast<float>(x))
HIPDRIVER_FUNCTION(long long, __double_as_longlong, (double x), hipdriver::bit_cast<long long>(x))
HIPDRIVER_FUNCTION(double, __longlong_as_double, (long long x), hipdriver::bit_cast<double>(x))
HIPDRIVER_FUNCTION(int, __double2hiint, (double x), __double_as_longlong(x) >> 32)
HIPDRIVER_FUNCTION(int, __double2loint, (double x), __double_as_longlong(x))
HIPDRIVER_FUNCTION(double, __hiloint2double, (int high, int low), __longlong_as_double(uint64_t(high) << 32 | unsigned(low)))

HIPDRIVER_FUNCTION(int, __popc, (unsigned x), __builtin_popcount(x))
HIPDRIVER_FUNCTION(int, __popcll, (unsigned long long x), __builtin_popcountll(x))
HIPDRIVER_FUNCTION(int, __ffs, (int x), __builtin_ffs(x))
HIPDRIVER_FUNCTION(int, __ffsll, (long long x), __builtin_ffsll(x))
HIPDRIVER_FUNCTION(int, __clz, (int x), x ? __builtin_clz(x) : 32)
HIPDRIVER_FUNCTION(int, __clzll, (long long x), x ? __builtin_clzll(x) : 64)
HIPDRIVER_FUNCTION(unsigned, __umulhi, (unsigned x, unsigned y), uint64_t(x) * y >> 32)
HIPDRIVER_FUNCTION(uint64_t, __umul64hi, (uint64_t x, uint64_t y), __uint128_t(x) * y >> 64)
HIPDRIVER_FUNCTION(unsigned, __funnelshift_l, (unsigned low, unsigned high, unsigned by), (uint64_t(high) << 32 | low) << by % 32 >> 32)
HIPDRIVER_FUNCTION(unsigned, __funnelshift_r, (unsigned low, unsigned high, unsigned by), (uint64_t(high) << 32 | low) >> by % 32)
HIPDRIVER_FUNCTION(int, __mul24, (int x, int y), (x << 8 >> 8) * (y << 8 >> 8))
HIPDRIVER_FUNCTION(unsigned, __umul24, (unsigned x, unsigned y), (x & 0xffffff) * (y & 0xffffff))
#undef HIPDRIVER_FUNCTION

#define HIPDRIVER_SINE_AND_COSINE(name, T)                                \
    template <int = 0> HIPDRIVER_INLINE void name(T x, T* sine, T* cosine) { \
        *sine = sin(x);                                                   \
        *cosine = cos(x);                                                 \
    }
HIPDRIVER_SINE_AND_COSINE(sincos, double)
HIPDRIVER_SINE_AND_COSINE(sincos, float)
HIPDRIVER_SINE_AND_COSINE(sincosf, float)
HIPDRIVER_SINE_AND_COSINE(__sincosf, float)
#undef HIPDRIVER_SINE_AND_COSINE

template <int = 0> HIPDRIVER_INLINE unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

template <int = 0> HIPDRIVER_INLINE unsigned __byte_perm(unsigned x, unsigned y, unsigned choice) {
    unsigned result = 0;
    for (int at = 0; at < 4; ++at) result |= unsigned((uint64_t(y) << 32 | x) >> 8 * (choice >> 4 * at & 7) & 0xff) << 8 * at;
    return result;
}
