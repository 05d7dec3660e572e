// PyTorch's 16-bit scalar types, for a kernel that uses them when PyTorch's headers are not on the include path.
// The driver includes this file only then, and gives the types their usual names, such as at::Half.
#pragma once

namespace hipdriver::pytorch {

// Arithmetic is done in float. Two scalars, or a scalar and an integer, give a scalar, so the result is rounded.
// With a float or a double, the result has that type. PyTorch's types do the same.
template <typename Native> struct Scalar {
    using Bits = std::conditional_t<sizeof(Native) == 1, uint8_t, uint16_t>;
    Bits x;

    struct from_bits_t {};
    HIPDRIVER_INLINE static constexpr from_bits_t from_bits() { return {}; }

    Scalar() = default;
    HIPDRIVER_INLINE constexpr Scalar(Bits bits, from_bits_t) : x(bits) {}
    HIPDRIVER_INLINE Scalar(float value) : Scalar(Native(value)) {}
    template <typename T, typename = std::enable_if_t<std::is_same_v<T, Native>>>
    HIPDRIVER_INLINE Scalar(const T& value) : x(bit_cast<Bits>(value)) {}

    HIPDRIVER_INLINE operator float() const { return float(bit_cast<Native>(x)); }
    HIPDRIVER_INLINE Scalar operator-() const {
        if constexpr (sizeof(Bits) == 1) return -float(*this);  // Two fp8 formats have no negative zero.
        else return Scalar(x ^ 0x8000, from_bits());
    }
};

template <typename Integer, typename Native> using IfInteger = std::enable_if_t<std::is_integral_v<Integer>, Scalar<Native>>;

#define HIPDRIVER_SCALAR_OPERATOR(op)                                                                    \
    template <typename N> HIPDRIVER_INLINE Scalar<N> operator op(Scalar<N> left, Scalar<N> right) {      \
        return float(left) op float(right);                                                              \
    }                                                                                                    \
    template <typename N, typename I> HIPDRIVER_INLINE IfInteger<I, N> operator op(Scalar<N> left, I right) { \
        return left op Scalar<N>(float(right));                                                          \
    }                                                                                                    \
    template <typename N, typename I> HIPDRIVER_INLINE IfInteger<I, N> operator op(I left, Scalar<N> right) { \
        return Scalar<N>(float(left)) op right;                                                          \
    }                                                                                                    \
    template <typename N> HIPDRIVER_INLINE Scalar<N>& operator op##=(Scalar<N>& left, Same<Scalar<N>> right) { \
        return left = left op right;                                                                     \
    }
HIPDRIVER_SCALAR_OPERATOR(+)
HIPDRIVER_SCALAR_OPERATOR(-)
HIPDRIVER_SCALAR_OPERATOR(*)
HIPDRIVER_SCALAR_OPERATOR(/)
#undef HIPDRIVER_SCALAR_OPERATOR

using Half = Scalar<__half>;
using BFloat16 = Scalar<__nv_bfloat16>;

}  // namespace hipdriver::pytorch
