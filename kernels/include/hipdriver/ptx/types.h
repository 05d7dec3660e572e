// PTX's types and modifiers, under PTX's names.
#pragma once

namespace ptx {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long long;
using b8 = u8;
using b16 = u16;
using b32 = u32;
using b64 = u64;
using f32 = float;
using f64 = double;
using pred = bool;

// A float that the host does not have. Without an infinity, only the code with all bits set is a NaN.
template <typename Bits, int EXPONENT_BITS, int FRACTION_BITS, bool INFINITE = true> struct Narrow {
    static constexpr bool HAS_INFINITY = INFINITE;
    static constexpr int FRACTION = FRACTION_BITS, LEAST_EXPONENT = 2 - (1 << (EXPONENT_BITS - 1));
    static constexpr u32 SIGN = 1u << (EXPONENT_BITS + FRACTION), NOT_A_NUMBER = SIGN - 1;
    static constexpr u32 LARGEST = (HAS_INFINITY ? SIGN - (1u << FRACTION) : NOT_A_NUMBER) - 1;

    Bits bits;
};
using f16 = Narrow<u16, 5, 10>;
using bf16 = Narrow<u16, 8, 7>;
using e4m3 = Narrow<u8, 4, 3, false>;
using e5m2 = Narrow<u8, 5, 2>;

struct tf32 { u32 bits; };  // An f32 of which the last 13 bits are ignored.
struct s4 {};
struct u4 {};

template <typename T> struct Pair {
    using Half = T;
    T low, high;
};
using f16x2 = Pair<f16>;
using bf16x2 = Pair<bf16>;
using e4m3x2 = Pair<e4m3>;
using e5m2x2 = Pair<e5m2>;
using s16x2 = Pair<s16>;
using u16x2 = Pair<u16>;

template <typename T, int N> struct Vector {
    T at[N ? N : 1];

    T& operator[](int index) { return at[index]; }
    const T& operator[](int index) const { return at[index]; }
};

template <int ROWS, int COLUMNS, int DEPTH> struct Dimensions { static constexpr int M = ROWS, N = COLUMNS, K = DEPTH; };

enum Modifier {
    NONE,
    RN, RZ, RM, RP, RNA, RNI, RZI, RMI, RPI,
    EQ, NE, LT, LE, GT, GE, LO, LS, HI, HS, EQU, NEU, LTU, LEU, GTU, GEU, NUM, NAN,
    FINITE, INFINITE, NUMBER, NOTANUMBER, NORMAL, SUBNORMAL,
    AND, OR, XOR, ADD, MIN, MAX, INC, DEC, EXCH, POPC,
    CLAMP, WRAP, F4E, B4E, RC8, ECL, ECR, RC16,
    GLOBAL, SHARED, LOCAL, PARAM, CONST,
    VOLATILE, RELAXED, ACQUIRE, RELEASE, ACQ_REL, SC, CTA, CLUSTER, GPU, GL, SYS,
    UP, DOWN, BFLY, IDX, ALL, ANY, UNI,
    ROW, COL, A, B, C, D,
};

// What a rule sees of the modifiers that its pattern does not name.
constexpr Modifier rounding = NONE;
constexpr bool ftz = false, sat = false, relu = false, satfinite = false;

template <typename T, typename U> constexpr bool IS = false;
template <typename T> constexpr bool IS<T, T> = true;
template <typename T> constexpr bool IS_PAIR = false;
template <typename T> constexpr bool IS_PAIR<Pair<T>> = true;
template <typename T> constexpr bool IS_SIGNED = IS<T, s4> || IS<T, s8> || IS<T, s16> || IS<T, s32> || IS<T, s64>;
template <typename T> constexpr bool IS_INTEGER = IS_SIGNED<T> || IS<T, u4> || IS<T, u8> || IS<T, u16> || IS<T, u32> || IS<T, u64>;
template <typename T> constexpr int BITS = IS<T, s4> || IS<T, u4> ? 4 : 8 * sizeof(T);

template <bool CONDITION, typename Then, typename Else> struct Choice { using type = Then; };
template <typename Then, typename Else> struct Choice<false, Then, Else> { using type = Else; };
template <bool CONDITION, typename Then, typename Else> using If = typename Choice<CONDITION, Then, Else>::type;

template <int SIZE> using Unsigned = If<SIZE == 8, u8, If<SIZE == 16, u16, If<SIZE == 32, u32, If<SIZE == 64, u64, unsigned __int128>>>>;
template <int SIZE> using Signed = If<SIZE == 8, s8, If<SIZE == 16, s16, If<SIZE == 32, s32, If<SIZE == 64, s64, __int128>>>>;
template <typename T> using Wide = If<IS_SIGNED<T>, Signed<2 * BITS<T>>, Unsigned<2 * BITS<T>>>;

template <typename T> Unsigned<BITS<T>> bits_of(T value) { return __builtin_bit_cast(Unsigned<BITS<T>>, value); }
template <typename T> T from_bits(u64 bits) { return __builtin_bit_cast(T, Unsigned<BITS<T>>(bits)); }

template <typename T> T least(T p, T q) { return q < p ? q : p; }
template <typename T> T most(T p, T q) { return q > p ? q : p; }

}  // namespace ptx
