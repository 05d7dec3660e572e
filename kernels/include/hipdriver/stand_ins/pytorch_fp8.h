// PyTorch's fp8 scalar types, such as c10::Float8_e4m3fn. See pytorch.h.
#pragma once

#include "hipdriver/fp8/formats.h"
#include "hipdriver/stand_ins/pytorch.h"

namespace hipdriver::pytorch {

// PyTorch's conversions do not saturate, so its kernels clamp first.
template <fp8::Format FORMAT> struct Unsaturated {
    uint8_t code;

    Unsaturated() = default;
    HIPDRIVER_INLINE explicit Unsaturated(float value) : code(fp8::encode(value, FORMAT, false)) {}
    HIPDRIVER_INLINE explicit operator float() const { return fp8::decode(code, FORMAT); }
};

template <fp8::Format FORMAT> using Float8 = Scalar<Unsaturated<FORMAT>>;
using Float8_e4m3fn = Float8<fp8::E4M3>;
using Float8_e5m2 = Float8<fp8::E5M2>;
using Float8_e4m3fnuz = Float8<fp8::E4M3_FNUZ>;
using Float8_e5m2fnuz = Float8<fp8::E5M2_FNUZ>;

}  // namespace hipdriver::pytorch

namespace hipdriver {

template <fp8::Format FORMAT> struct OtherLetter<pytorch::Float8<FORMAT>> { static constexpr char value = fp8::letter_of(FORMAT); };

namespace standard {
template <fp8::Format FORMAT> struct numeric_limits<pytorch::Float8<FORMAT>> {
    using T = pytorch::Float8<FORMAT>;
    static constexpr bool has_infinity = FORMAT == fp8::E5M2;
    HIPDRIVER_INLINE static constexpr T max() { return T(fp8::largest_code(FORMAT), T::from_bits()); }
    HIPDRIVER_INLINE static constexpr T lowest() { return T(fp8::largest_code(FORMAT) | fp8::SIGN, T::from_bits()); }
    HIPDRIVER_INLINE static constexpr T min() { return T(1 << fp8::fraction_bits(FORMAT), T::from_bits()); }
    HIPDRIVER_INLINE static constexpr T quiet_NaN() { return T(fp8::nan_code(FORMAT), T::from_bits()); }
};
}  // namespace standard

}  // namespace hipdriver
