// Floating-point arithmetic, comparisons and conversions, with PTX's rounding, flushing and NaNs.
#pragma once

#include "integers.h"

extern "C" int fesetround(int);

namespace ptx {

constexpr double INFINITY = __builtin_inf();

inline double power_of_two(int exponent) { return from_bits<f64>(u64(1023 + exponent) << 52); }

// Returns the value exactly, as a type that the host has.
template <typename T> auto value_of(T value) {
    if constexpr (IS_INTEGER<T> || IS<T, f32> || IS<T, f64>) return value;
    else if constexpr (IS<T, tf32>) return double(from_bits<f32>(value.bits >> 13 << 13));
    else if constexpr (IS<T, bf16>) return double(from_bits<f32>(u32(value.bits) << 16));
    else {
        const u64 code = value.bits & ~T::SIGN;
        double magnitude = from_bits<f64>((code << (52 - T::FRACTION)) + (u64(1022 + T::LEAST_EXPONENT) << 52));
        if (code >> T::FRACTION == 0) magnitude = int(code) * power_of_two(T::LEAST_EXPONENT - T::FRACTION);
        if (code > T::LARGEST) magnitude = T::HAS_INFINITY && code == T::LARGEST + 1 ? INFINITY : __builtin_nan("");
        return from_bits<f64>(bits_of(magnitude) | u64(value.bits >= T::SIGN) << 63);
    }
}

template <typename T> T narrow(double value, Modifier rounding, bool stays_finite) {
    using Bits = decltype(T::bits);
    if (value != value) return {Bits(T::NOT_A_NUMBER)};
    const bool is_negative = bits_of(value) >> 63;
    const int exponent = int(bits_of(value) >> 52 & 0x7ff) - 1023, scale = most(exponent, T::LEAST_EXPONENT);
    const u64 significand = (bits_of(value) & low_bits(52)) | u64(exponent > -1023) << 52;
    const int dropped = least(52 - T::FRACTION + scale - exponent, 63);
    const u64 rest = significand & low_bits(dropped), half = 1ull << (dropped - 1);
    u64 code = (u64(scale - T::LEAST_EXPONENT) << T::FRACTION) + (significand >> dropped);

    const bool goes_outward = rounding == (is_negative ? RM : RP);
    const bool goes_inward = rounding == RZ || rounding == (is_negative ? RP : RM);
    if (goes_outward) code += rest != 0;
    else if (!goes_inward) code += rest > half || (rest == half && (rounding == RNA || code % 2));
    if (code > T::LARGEST) code = stays_finite || (goes_inward && exponent < 1024) ? T::LARGEST : T::LARGEST + 1;
    return {Bits(is_negative ? code | T::SIGN : code)};
}

// Returns the value rounded to T. Every NaN becomes the one that a GPU makes, but in f64.
template <typename T, typename Value> T rounded(Value value, Modifier rounding = RN, bool stays_finite = false) {
    if constexpr (IS_INTEGER<T> || IS<T, f64>) return value;
    else if constexpr (IS<T, tf32>) return {narrow<Narrow<u32, 8, 10>>(value, rounding, stays_finite).bits << 13};
    else if constexpr (!IS<T, f32>) return narrow<T>(value, rounding, stays_finite);
    else if (value == value && (IS<Value, f32> || rounding <= RN)) return value;
    else return from_bits<f32>(narrow<Narrow<u32, 8, 23>>(value, rounding, stays_finite).bits);
}

template <typename T> bool is_subnormal(T value) {
    constexpr double NORMAL = IS<T, f16> ? 0x1p-14 : IS<T, f64> ? 0x1p-1022 : 0x1p-126;
    return value_of(value) != 0 && __builtin_fabs(value_of(value)) < NORMAL;
}

template <bool FLUSHES, typename T> T flushed(T value) {
    if constexpr (FLUSHES)
        if (is_subnormal(value)) return from_bits<T>(bits_of(value) & 1ull << (BITS<T> - 1));
    return value;
}

template <bool TO_ONE, bool RECTIFIES, typename Value> Value clamped(Value value) {
    if (TO_ONE) return value > 0 ? least(value, Value(1)) : 0;
    return RECTIFIES && value <= 0 ? 0 : value;
}

// Returns operation(values...), as the host computes it in one of its rounding modes.
template <typename Operation, typename... Values> auto directed(Modifier rounding, Operation operation, Values... values) {
#ifdef __aarch64__
    constexpr int TOWARD_ZERO = 0xc00000, DOWNWARD = 0x800000, UPWARD = 0x400000;
#else
    constexpr int TOWARD_ZERO = 0xc00, DOWNWARD = 0x400, UPWARD = 0x800;
#endif
    const auto fenced = [](auto value) {  // Keeps the compiler from moving arithmetic across a change of mode.
        volatile auto copy = value;
        return copy;
    };
    fesetround(rounding == RZ ? TOWARD_ZERO : rounding == RM ? DOWNWARD : UPWARD);
    const auto result = fenced(operation(fenced(values)...));
    fesetround(0);
    return result;
}

// Applies an operation to values of one type, or to both halves of pairs. Narrow floats are computed in double.
template <Modifier ROUNDING, bool FTZ, bool SAT, bool RELU, typename Operation, typename T, typename... Rest>
__attribute__((always_inline)) inline T elementwise(Operation operation, T first, Rest... rest) {
    if constexpr (IS_PAIR<T>) {
        return {elementwise<ROUNDING, FTZ, SAT, RELU>(operation, first.low, rest.low...),
                elementwise<ROUNDING, FTZ, SAT, RELU>(operation, first.high, rest.high...)};
    } else {
        const auto compute = [operation](auto... values) {
            if constexpr (ROUNDING > RN) return directed(ROUNDING, operation, values...);
            else return operation(values...);
        };
        const auto result = compute(value_of(flushed<FTZ>(first)), value_of(flushed<FTZ>(rest))...);
        return flushed<FTZ>(rounded<T>(clamped<SAT, RELU>(result)));
    }
}

inline f32 fused(f32 p, f32 q, f32 r) { return __builtin_fmaf(p, q, r); }
inline f64 fused(f64 p, f64 q, f64 r) { return __builtin_fma(p, q, r); }
inline f32 root(f32 value) { return __builtin_sqrtf(value); }
inline f64 root(f64 value) { return __builtin_sqrt(value); }

// Returns p + q rounded to odd, which a further rounding to fewer bits treats as it would the exact sum.
inline double sticky_sum(double p, double q) {
    const double sum = p + q, part = sum - p, error = (p - (sum - part)) + (q - part);
    if (!(error < 0 || error > 0) || bits_of(sum) % 2) return sum;
    return from_bits<f64>(bits_of(sum) + ((error < 0) == (sum < 0) ? 1 : -1));
}

// The smaller or the larger. A NaN loses unless it `spreads`, and -0 is less than +0.
template <typename Value> Value extreme(Modifier which, Value p, Value q, bool spreads) {
    if (p != p || q != q) return (p != p) == spreads ? p : q;
    const bool is_less = p == q ? __builtin_signbit(p) : p < q;
    return is_less == (which == MIN) ? p : q;
}

// The extreme of the magnitudes, with the sign of the product.
inline double signed_extreme(Modifier which, double p, double q, bool spreads) {
    return __builtin_copysign(1, p) * __builtin_copysign(1, q) * extreme(which, __builtin_fabs(p), __builtin_fabs(q), spreads);
}

template <typename T> T with_sign_of(T sign, T magnitude) {
    constexpr u64 SIGN = 1ull << (BITS<T> - 1);
    return from_bits<T>((bits_of(sign) & SIGN) | (bits_of(magnitude) & ~SIGN));
}

// div.approx multiplies by a reciprocal, which is 0 where it would be subnormal.
inline double quick_quotient(double p, double q) { return __builtin_fabs(q) > 0x1p126 ? p * __builtin_copysign(0, q) : p / q; }

template <typename T> bool is_of_class(Modifier test, T value) {
    const bool is_finite = __builtin_isfinite(value), is_number = value == value;
    switch (test) {
        case FINITE: return is_finite;
        case INFINITE: return is_number && !is_finite;
        case NUMBER: return is_number;
        case NOTANUMBER: return !is_number;
        case NORMAL: return is_finite && !is_subnormal(value);
        default: return is_subnormal(value);
    }
}

template <Modifier TEST, bool FTZ, typename T> bool compare(T left, T right) {
    const auto p = value_of(flushed<FTZ>(left)), q = value_of(flushed<FTZ>(right));
    if (p != p || q != q) return TEST >= EQU && TEST != NUM;
    switch (TEST) {
        case EQ: case EQU: return p == q;
        case NE: case NEU: return p != q;
        case LT: case LO: case LTU: return p < q;
        case LE: case LS: case LEU: return p <= q;
        case GT: case HI: case GTU: return p > q;
        case GE: case HS: case GEU: return p >= q;
        default: return TEST == NUM;
    }
}

// setp's two results: the outcome and its opposite, or one outcome for each half.
template <Modifier TEST, bool FTZ, typename T> Vector<pred, 2> outcomes(T p, T q, Modifier logic = AND, bool other = true) {
    bool first, second;
    if constexpr (IS_PAIR<T>) first = compare<TEST, FTZ>(p.low, q.low), second = compare<TEST, FTZ>(p.high, q.high);
    else first = compare<TEST, FTZ>(p, q), second = !first;
    return {combine(logic, first, other), combine(logic, second, other)};
}

// What `set` writes: 1.0 or all bits for true, in each half if pairs were compared.
template <typename To, typename Compared> To truth(Vector<pred, 2> outcome) {
    if constexpr (IS_PAIR<To>) return {rounded<typename To::Half>(f64(outcome[0])), rounded<typename To::Half>(f64(outcome[1]))};
    else if constexpr (IS_PAIR<Compared>) return outcome[0] * 0xffffu | outcome[1] * 0xffff0000u;
    else if constexpr (IS_INTEGER<To>) return outcome[0] ? -1 : 0;
    else return rounded<To>(f64(outcome[0]));
}

inline double whole(Modifier rounding, double value) {
    return rounding == RNI ? __builtin_rint(value) : rounding == RZI ? __builtin_trunc(value) : rounding == RMI ? __builtin_floor(value) : __builtin_ceil(value);
}

template <typename To, typename From> To float_to_integer(Modifier rounding, From from) {
    const double value = whole(rounding, value_of(from));
    if (value != value) return IS<From, f64> || BITS<To> == 64 ? 1ull << (BITS<To> - 1) : 0;
    return value >= double(HIGHEST<To>) ? To(HIGHEST<To>) : value <= double(LOWEST<To>) ? To(LOWEST<To>) : To(value);
}

template <typename To, typename From> To integer_to_float(Modifier rounding, From from) {
    if constexpr (BITS<From> < 64) return rounded<To>(f64(from), rounding);
    else {
        const double high = f64(from >> 32) * 0x1p32, low = u32(from);
        if (!IS<To, f64>) return rounded<To>(sticky_sum(high, low), rounding);
        return rounded<To>(rounding > RN ? directed(rounding, [](double p, double q) { return p + q; }, high, low) : high + low);
    }
}

// Some conversions keep as much of a NaN's sign and payload as fits, and the others give the usual NaN.
template <typename To, Modifier ROUNDING, bool FINITE, typename From> To converted_nan(From from) {
    if constexpr (ROUNDING == RNA) return {((bits_of(from) >> 13) - FINITE) << 13};  // It "saturates" NaNs too.
    else if constexpr (IS<To, f32> && IS<From, bf16>) return from_bits<f32>(u32(from.bits) << 16);
    else if constexpr (IS<To, f32> && IS<From, f64>) return from;
    else if constexpr (IS<From, f64> && BITS<To> == 16) {
        const u64 payload = (bits_of(from) & low_bits(52)) >> (52 - To::FRACTION) | 1 << (To::FRACTION - 1);
        return {u16((bits_of(from) >> 48 & To::SIGN) | (To::LARGEST + 1) | payload)};
    } else return rounded<To>(f64(value_of(from)));
}

// In a conversion, .ftz concerns f32 alone.
template <typename To, Modifier ROUNDING, bool FTZ, bool SAT, bool RELU, bool FINITE, typename From> To float_to_float(From from) {
    if constexpr (IS_PAIR<To>) {
        constexpr auto convert = float_to_float<typename To::Half, ROUNDING, FTZ, SAT, RELU, FINITE, typename From::Half>;
        return {convert(from.low), convert(from.high)};
    } else {
        const double value = clamped<SAT, RELU>(value_of(flushed<FTZ && IS<From, f32>>(from)));
        if (value != value) return converted_nan<To, ROUNDING, FINITE>(from);
        if (ROUNDING >= RNI) return rounded<To>(whole(ROUNDING, value));
        return flushed<FTZ && IS<To, f32>>(rounded<To>(value, ROUNDING, FINITE));
    }
}

}  // namespace ptx
