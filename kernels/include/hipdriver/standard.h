// <cstdint>, <cfloat>, <climits>, <limits> and <type_traits>, which no run-time compiler has.
#pragma once

#ifdef HIPDRIVER_CPU
#define __host__
#define __device__
#define HIPDRIVER_INLINE inline __attribute__((always_inline))
#else
#define HIPDRIVER_INLINE __device__ inline __attribute__((always_inline))
#endif

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef decltype(sizeof(0)) size_t;
typedef long ptrdiff_t;
typedef long ssize_t;
#ifdef __CUDACC_RTC__
typedef int64_t intptr_t;  // As libcu++ declares these two under NVRTC.
typedef uint64_t uintptr_t;
#else
typedef long intptr_t;
typedef unsigned long uintptr_t;
#endif
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#ifndef NULL
#define NULL nullptr
#endif
#undef INFINITY
#undef NAN
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)
#define CUDART_INF_F INFINITY
#define CUDART_INF HUGE_VAL
#define CUDART_NAN_F NAN
#define CUDART_L2E_F 1.442695041f
#define CUDART_LN2_F 0.693147181f
#define CUDART_PI_F 3.141592654f
#define CUDART_MAX_NORMAL_F FLT_MAX
#define HIP_L2E_F CUDART_L2E_F
#define HIP_LN2_F CUDART_LN2_F
#define HIP_PI_F CUDART_PI_F
#define HIP_NAN_F NAN
#define HIP_INF_F INFINITY
#define HIP_INF HUGE_VAL
#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#undef CHAR_BIT
#undef INT_MAX
#define CHAR_BIT 8
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LLONG_MAX 9223372036854775807ll
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ull
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LLONG_MAX
#define INT64_MIN LLONG_MIN
#define UINT64_MAX ULLONG_MAX
#define SIZE_MAX (~size_t(0))
#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX SHRT_MAX
#define INT16_MIN (-32768)
#define UINT16_MAX USHRT_MAX
#define UINT8_C(value) value
#define UINT16_C(value) value
#define INT32_C(value) value
#define UINT32_C(value) value##u
#define INT64_C(value) value##ll
#define UINT64_C(value) value##ull

// Ours live apart and are reached through a using-directive, which yields to whatever a compiler has put in std itself.
// hiprtc 6 has these first few, and hiprtc 7 does not.
namespace hipdriver::basic_traits {

template <typename T, T V> struct integral_constant {
    using type = integral_constant;
    using value_type = T;
    static constexpr T value = V;
    __host__ __device__ constexpr operator T() const { return V; }
};
using true_type = integral_constant<bool, true>;
using false_type = integral_constant<bool, false>;
template <typename A, typename B> struct is_same : false_type {};
template <typename A> struct is_same<A, A> : true_type {};
template <bool Test, typename T = void> struct enable_if {};
template <typename T> struct enable_if<true, T> { using type = T; };
template <typename T, typename... Choices> struct is_one_of : integral_constant<bool, (is_same<const T, const Choices>::value || ...)> {};
template <typename T> struct is_floating_point : is_one_of<T, float, double> {};
template <typename T> struct is_integral : is_one_of<T, bool, char, int8_t, uint8_t, short, ushort, int, uint, long, ulong, int64_t, uint64_t> {};
template <typename T> struct is_arithmetic : integral_constant<bool, is_integral<T>::value || is_floating_point<T>::value> {};
template <typename T> struct is_signed : is_one_of<T, char, int8_t, short, int, long, int64_t, float, double> {};

}  // namespace hipdriver::basic_traits

namespace std {
using namespace hipdriver::basic_traits;
}

namespace hipdriver::standard {

using ::int16_t;
using ::int32_t;
using ::int64_t;
using ::int8_t;
using ::ptrdiff_t;
using ::size_t;
using ::uint16_t;
using ::uint32_t;
using ::uint64_t;
using ::uint8_t;
using ::uintptr_t;

// The traits below build on whichever of these std has: the compiler's, or ours.
using std::enable_if;
using std::false_type;
using std::integral_constant;
using std::is_arithmetic;
using std::is_floating_point;
using std::is_integral;
using std::is_same;
using std::is_signed;
using std::true_type;

template <bool Test, typename A, typename B> struct conditional { using type = A; };
template <typename A, typename B> struct conditional<false, A, B> { using type = B; };
template <typename T> struct is_pointer : false_type {};
template <typename T> struct is_pointer<T*> : true_type {};
template <typename T> struct remove_const { using type = T; };
template <typename T> struct remove_const<const T> { using type = T; };
template <typename T> struct remove_cv : remove_const<T> {};
template <typename T> struct remove_cv<volatile T> : remove_const<T> {};
template <typename T> struct remove_reference { using type = T; };
template <typename T> struct remove_reference<T&> { using type = T; };
template <typename T> struct remove_reference<T&&> { using type = T; };
template <typename T> struct remove_pointer { using type = T; };
template <typename T> struct remove_pointer<T*> { using type = T; };
template <typename T> struct decay : remove_cv<typename remove_reference<T>::type> {};
template <typename T> struct make_signed;
template <typename T> struct make_unsigned;
#define HIPDRIVER_SIGNS(T)                                                      \
    template <> struct make_signed<signed T> { using type = signed T; };        \
    template <> struct make_signed<unsigned T> { using type = signed T; };      \
    template <> struct make_unsigned<signed T> { using type = unsigned T; };    \
    template <> struct make_unsigned<unsigned T> { using type = unsigned T; };
HIPDRIVER_SIGNS(char) HIPDRIVER_SIGNS(short) HIPDRIVER_SIGNS(int) HIPDRIVER_SIGNS(long) HIPDRIVER_SIGNS(long long)
#undef HIPDRIVER_SIGNS
template <> struct make_signed<char> : make_signed<signed char> {};
template <> struct make_unsigned<char> : make_unsigned<signed char> {};
template <typename T> struct make_signed<const T> { using type = const typename make_signed<T>::type; };
template <typename T> struct make_unsigned<const T> { using type = const typename make_unsigned<T>::type; };

template <bool V> using bool_constant = integral_constant<bool, V>;
template <bool Test, typename T = void> using enable_if_t = typename enable_if<Test, T>::type;
template <bool Test, typename A, typename B> using conditional_t = typename conditional<Test, A, B>::type;
template <typename T> using remove_const_t = typename remove_const<T>::type;
template <typename T> using remove_cv_t = typename remove_cv<T>::type;
template <typename T> using remove_reference_t = typename remove_reference<T>::type;
template <typename T> using remove_pointer_t = typename remove_pointer<T>::type;
template <typename T> using decay_t = typename decay<T>::type;
template <typename T> using make_signed_t = typename make_signed<T>::type;
template <typename T> using make_unsigned_t = typename make_unsigned<T>::type;
template <typename...> using void_t = void;
template <typename A, typename B> constexpr bool is_same_v = is_same<A, B>::value;
template <typename T> constexpr bool is_floating_point_v = is_floating_point<T>::value;
template <typename T> constexpr bool is_integral_v = is_integral<T>::value;
template <typename T> constexpr bool is_arithmetic_v = is_arithmetic<T>::value;
template <typename T> constexpr bool is_signed_v = is_signed<T>::value;
template <typename T> constexpr bool is_pointer_v = is_pointer<T>::value;
template <typename T> constexpr bool is_unsigned_v = is_integral_v<T> && !is_signed_v<T>;
template <typename T> constexpr bool is_const_v = is_same_v<T, const T>;
template <typename T> constexpr bool is_trivially_copyable_v = __is_trivially_copyable(T);
template <typename T> constexpr bool is_trivially_constructible_v = __is_trivially_constructible(T);
template <typename Base, typename T> constexpr bool is_base_of_v = __is_base_of(Base, T);
template <typename T> struct is_unsigned : bool_constant<is_unsigned_v<T>> {};
template <typename T> struct is_const : bool_constant<is_const_v<T>> {};
template <typename T> struct is_trivially_copyable : bool_constant<is_trivially_copyable_v<T>> {};
template <typename Base, typename T> struct is_base_of : bool_constant<is_base_of_v<Base, T>> {};

template <typename T> __host__ __device__ T&& declval();
template <typename T> __host__ __device__ constexpr remove_reference_t<T>&& move(T&& value) { return static_cast<remove_reference_t<T>&&>(value); }
template <typename T> __host__ __device__ constexpr T&& forward(remove_reference_t<T>& value) { return static_cast<T&&>(value); }

template <typename T> struct numeric_limits;
#define HIPDRIVER_LIMITS(T, LOWEST, MIN, MAX, EPSILON, INFINITE, NOT_A_NUMBER)       \
    template <> struct numeric_limits<T> {                                           \
        static constexpr bool has_infinity = INFINITE != 0;                          \
        __host__ __device__ static constexpr T lowest() { return LOWEST; }           \
        __host__ __device__ static constexpr T min() { return MIN; }                 \
        __host__ __device__ static constexpr T max() { return MAX; }                 \
        __host__ __device__ static constexpr T epsilon() { return EPSILON; }         \
        __host__ __device__ static constexpr T infinity() { return INFINITE; }       \
        __host__ __device__ static constexpr T quiet_NaN() { return NOT_A_NUMBER; }  \
    };
HIPDRIVER_LIMITS(float, -FLT_MAX, FLT_MIN, FLT_MAX, FLT_EPSILON, INFINITY, NAN)
HIPDRIVER_LIMITS(double, -DBL_MAX, DBL_MIN, DBL_MAX, DBL_EPSILON, HUGE_VAL, NAN)
HIPDRIVER_LIMITS(int, INT_MIN, INT_MIN, INT_MAX, 0, 0, 0)
HIPDRIVER_LIMITS(unsigned, 0, 0, UINT_MAX, 0, 0, 0)
HIPDRIVER_LIMITS(long, LLONG_MIN, LLONG_MIN, LLONG_MAX, 0, 0, 0)
HIPDRIVER_LIMITS(long long, LLONG_MIN, LLONG_MIN, LLONG_MAX, 0, 0, 0)
HIPDRIVER_LIMITS(unsigned long, 0, 0, ULLONG_MAX, 0, 0, 0)
HIPDRIVER_LIMITS(unsigned long long, 0, 0, ULLONG_MAX, 0, 0, 0)
#undef HIPDRIVER_LIMITS

}  // namespace hipdriver::standard

namespace std {
using namespace hipdriver::standard;
}

namespace hipdriver {

template <typename T> struct Identity { using type = T; };
// Keeps an argument out of deduction, so that it converts to the type that another argument fixes.
template <typename T> using Same = typename Identity<T>::type;

template <typename To, typename From> HIPDRIVER_INLINE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "the sizes differ");
#ifdef HIPDRIVER_CPU
    return __builtin_bit_cast(To, from);
#else
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
#endif
}

}  // namespace hipdriver
