// AMD's matrix instructions: MFMA at 64 lanes, and WMMA at 32. emulator/amd_matrix.h does the arithmetic.
//
// Compilers differ in the vector types that they have, so an operand may be of any type of the right size.
#pragma once

namespace hipdriver::amd {

template <typename A, typename B, typename Sums> HIPDRIVER_INLINE Sums multiply(MatrixCall call, A a, B b, Sums sums, int line) {
    call.a = &a, call.b = &b, call.sums = &sums;
    hipdriver_amd_matrix(line, &call);
    return sums;
}

// "fp8" and "bf8" mean the architecture's own e4m3 and e5m2.
#ifdef HIPDRIVER_AMD_FP8_IS_FNUZ
constexpr Element FP8 = HIPDRIVER_AMD_FP8_IS_FNUZ ? Element::E4M3_FNUZ : Element::E4M3;
constexpr Element BF8 = HIPDRIVER_AMD_FP8_IS_FNUZ ? Element::E5M2_FNUZ : Element::E5M2;
#endif
constexpr Element F64 = Element::F64, F32 = Element::F32, XF32 = Element::XF32, F16 = Element::F16, BF16 = Element::BF16;
constexpr Element I32 = Element::I32, I8 = Element::I8;

// The types that a list in braces, or a number, is converted to.
template <Element TYPE, int BITS>
using Operand = std::conditional_t<TYPE == F64, Vector<double, (BITS + 63) / 64>,
                std::conditional_t<TYPE == F32 || TYPE == XF32, Vector<float, BITS / 32>,
                std::conditional_t<bits_in(TYPE) == 16, Vector<short, BITS / 16>, Vector<int, BITS / 32>>>>;

template <typename Wanted, typename Given> HIPDRIVER_INLINE auto as_operand(Given given) {
    if constexpr (std::is_arithmetic_v<Given> && std::is_arithmetic_v<Wanted>) {
        return Wanted(given);
    } else if constexpr (std::is_integral_v<Given> && sizeof(Wanted) == 8) {
        return int64_t(given);
    } else {
        static_assert(sizeof(Given) == sizeof(Wanted), "an operand of a matrix instruction has the wrong size");
        return given;
    }
}

}  // namespace hipdriver::amd

// The driver defines HIPDRIVER_HAS_... as 1, from its table of architectures. Without --arch, every form will do.
#ifdef __AMDGCN__
#define HIPDRIVER_SPELLING(macro) #macro
#define HIPDRIVER_IS_SET(macro) (HIPDRIVER_SPELLING(macro)[0] == '1')
#define HIPDRIVER_REQUIRE(family, name) \
    static_assert(WHEN_USED<HIPDRIVER_IS_SET(HIPDRIVER_HAS_##family), Sums>, "this architecture has no " #name " instruction")
#else
#define HIPDRIVER_REQUIRE(family, name)
#endif

#if HIPDRIVER_WAVE == 64

#define HIPDRIVER_MFMA(name, family, size, depth, blocks, a_type, b_type, sum_type)                                            \
    template <typename In = hipdriver::amd::Operand<hipdriver::amd::a_type, size * depth * blocks / 64 * bits_in(hipdriver::amd::a_type)>, \
              typename Out = hipdriver::amd::Operand<hipdriver::amd::sum_type, size * size * blocks / 64 * bits_in(hipdriver::amd::sum_type)>, \
              typename A = In, typename B = In, typename Sums = Out>                                                           \
    HIPDRIVER_INLINE auto __builtin_amdgcn_mfma_##name(A a, B b, Sums c, int cbsz, int abid, int blgp, HIPDRIVER_LINE) {       \
        using namespace hipdriver::amd;                                                                                        \
        HIPDRIVER_REQUIRE(family, mfma_##name);                                                                                \
        if ((cbsz || abid || blgp) && (blocks == 1 || sum_type == F64)) hipdriver_unemulated("mfma_" #name " with cbsz, abid or blgp"); \
        const MatrixCall call{Family::MFMA, size, depth, blocks, a_type, b_type, sum_type, {}, {}, {}, cbsz, abid, blgp};      \
        return hipdriver::amd::multiply(call, as_operand<In>(a), as_operand<In>(b), as_operand<Out>(c), line);                 \
    }
#define HIPDRIVER_MFMA_OF(out, in, suffix, family, size, depth, blocks) \
    HIPDRIVER_MFMA(out##_##size##x##size##x##depth##suffix, family, size, depth, blocks, in, in, HIPDRIVER_SUM_##out)
#define HIPDRIVER_SUM_f32 F32
#define HIPDRIVER_SUM_f64 F64
#define HIPDRIVER_SUM_i32 I32
// The forms of one block, whose depth at 32 x 32 is given.
#define HIPDRIVER_MFMA_PAIR(out, in, suffix, family, depth, twice) \
    HIPDRIVER_MFMA_OF(out, in, suffix, family, 32, depth, 1) HIPDRIVER_MFMA_OF(out, in, suffix, family, 16, twice, 1)
// The forms of several blocks.
#define HIPDRIVER_MFMA_BLOCKS(out, in, suffix, family, depth)                                                          \
    HIPDRIVER_MFMA_OF(out, in, suffix, family, 32, depth, 2) HIPDRIVER_MFMA_OF(out, in, suffix, family, 16, depth, 4) \
    HIPDRIVER_MFMA_OF(out, in, suffix, family, 4, depth, 16)

HIPDRIVER_MFMA_PAIR(f32, F32, f32, MFMA, 2, 4)
HIPDRIVER_MFMA_BLOCKS(f32, F32, f32, MFMA, 1)
HIPDRIVER_MFMA_PAIR(f32, F16, f16, MFMA, 8, 16)
HIPDRIVER_MFMA_BLOCKS(f32, F16, f16, MFMA, 4)
HIPDRIVER_MFMA_BLOCKS(i32, I8, i8, MFMA, 4)
HIPDRIVER_MFMA_PAIR(f32, BF16, bf16_1k, MFMA_BF16_1K, 8, 16)
HIPDRIVER_MFMA_BLOCKS(f32, BF16, bf16_1k, MFMA_BF16_1K, 4)
HIPDRIVER_MFMA_OF(f64, F64, f64, MFMA_F64, 16, 4, 1)
HIPDRIVER_MFMA_OF(f64, F64, f64, MFMA_F64, 4, 4, 4)
HIPDRIVER_MFMA_PAIR(f32, BF16, bf16, MFMA_CDNA1, 4, 8)
HIPDRIVER_MFMA_BLOCKS(f32, BF16, bf16, MFMA_CDNA1, 2)
HIPDRIVER_MFMA_PAIR(i32, I8, i8, MFMA_CDNA1, 8, 16)
HIPDRIVER_MFMA_PAIR(i32, I8, _i8, MFMA_CDNA3, 16, 32)
HIPDRIVER_MFMA_PAIR(f32, XF32, _xf32, MFMA_XF32, 4, 8)
HIPDRIVER_MFMA_PAIR(f32, F16, _f16, MFMA_CDNA4, 16, 32)
HIPDRIVER_MFMA_PAIR(f32, BF16, _bf16, MFMA_CDNA4, 16, 32)
HIPDRIVER_MFMA_PAIR(i32, I8, _i8, MFMA_CDNA4, 32, 64)

#ifdef HIPDRIVER_AMD_FP8_IS_FNUZ
#define HIPDRIVER_MFMA_FP8(suffix, a_type, b_type)                                         \
    HIPDRIVER_MFMA(f32_32x32x16_##suffix, MFMA_CDNA3, 32, 16, 1, a_type, b_type, F32) \
    HIPDRIVER_MFMA(f32_16x16x32_##suffix, MFMA_CDNA3, 16, 32, 1, a_type, b_type, F32)
HIPDRIVER_MFMA_FP8(fp8_fp8, FP8, FP8)
HIPDRIVER_MFMA_FP8(fp8_bf8, FP8, BF8)
HIPDRIVER_MFMA_FP8(bf8_fp8, BF8, FP8)
HIPDRIVER_MFMA_FP8(bf8_bf8, BF8, BF8)
#undef HIPDRIVER_MFMA_FP8
#endif

// Each operand's format is a number from 0 to 4, and its scale is one byte of a word.
#define HIPDRIVER_SCALED_MFMA(size, depth)                                                                                     \
    template <typename In = hipdriver::amd::Vector<int, 8>, typename Out = hipdriver::amd::Vector<float, size * size / 64>,   \
              typename A = In, typename B = In, typename Sums = Out>                                                           \
    HIPDRIVER_INLINE Sums __builtin_amdgcn_mfma_scale_f32_##size##x##size##x##depth##_f8f6f4(                                  \
        A a, B b, Sums c, int a_format, int b_format, int a_byte, int a_scales, int b_byte, int b_scales, HIPDRIVER_LINE) {    \
        using namespace hipdriver::amd;                                                                                        \
        HIPDRIVER_REQUIRE(MFMA_CDNA4, scaled MFMA);                                                                            \
        const Element formats[] = {Element::E4M3, Element::E5M2, Element::E2M3, Element::E3M2, Element::E2M1};                 \
        if (unsigned(a_format) > 4 || unsigned(b_format) > 4) hipdriver_unemulated("a scaled MFMA with a format past 4");      \
        MatrixCall call{Family::SCALED_MFMA, size, depth, 1, formats[a_format], formats[b_format], F32};                       \
        call.a_scale = a_scales >> 8 * a_byte & 0xff, call.b_scale = b_scales >> 8 * b_byte & 0xff;                            \
        return hipdriver::amd::multiply(call, as_operand<In>(a), as_operand<In>(b), as_operand<Out>(c), line);                 \
    }
HIPDRIVER_SCALED_MFMA(32, 64)
HIPDRIVER_SCALED_MFMA(16, 128)

#undef HIPDRIVER_SCALED_MFMA
#undef HIPDRIVER_MFMA_BLOCKS
#undef HIPDRIVER_MFMA_PAIR
#undef HIPDRIVER_MFMA_OF
#undef HIPDRIVER_MFMA

#else

// gfx11 has A and B twice over, once in each half of the wave, and gives a sum of 16 bits a whole register.
#define HIPDRIVER_WMMA_TYPES(generation, in_type, in_bits, sum_type)                                                           \
    template <typename In = hipdriver::amd::Operand<hipdriver::amd::in_type, generation == 11 ? in_bits : in_bits / 2>,        \
              typename Out = hipdriver::amd::Operand<hipdriver::amd::sum_type, generation == 11 ? 256 : 8 * bits_in(hipdriver::amd::sum_type)>, \
              typename A = In, typename B = In, typename Sums = Out>
#define HIPDRIVER_WMMA_BODY(name, generation, depth, a_type, b_type, sum_type, setting)                                        \
    {                                                                                                                          \
        using namespace hipdriver::amd;                                                                                        \
        HIPDRIVER_REQUIRE(WMMA_GFX##generation, wmma_##name);                                                                  \
        MatrixCall call{Family::WMMA_GFX##generation, 16, depth, generation == 11 ? 2 : 1, a_type, b_type, sum_type};          \
        setting;                                                                                                               \
        return hipdriver::amd::multiply(call, as_operand<In>(a), as_operand<In>(b), as_operand<Out>(c), line);                 \
    }
#define HIPDRIVER_WMMA(name, generation, a_type, b_type, sum_type)                                   \
    HIPDRIVER_WMMA_TYPES(generation, a_type, 16 * bits_in(hipdriver::amd::a_type), sum_type)         \
    HIPDRIVER_INLINE Sums __builtin_amdgcn_wmma_##name(A a, B b, Sums c, HIPDRIVER_LINE)             \
    HIPDRIVER_WMMA_BODY(name, generation, 16, a_type, b_type, sum_type, )
#define HIPDRIVER_WMMA_IN_HALVES(name, type)                                                         \
    HIPDRIVER_WMMA_TYPES(11, type, 256, type)                                                        \
    HIPDRIVER_INLINE Sums __builtin_amdgcn_wmma_##name(A a, B b, Sums c, bool upper, HIPDRIVER_LINE) \
    HIPDRIVER_WMMA_BODY(name, 11, 16, type, type, type, call.in_upper_halves = upper)
#define HIPDRIVER_WMMA_OF_INTEGERS(name, generation, depth, bits)                                                              \
    HIPDRIVER_WMMA_TYPES(generation, I8, depth * bits, I32)                                                                    \
    HIPDRIVER_INLINE Sums __builtin_amdgcn_wmma_##name(bool a_is_signed, A a, bool b_is_signed, B b, Sums c, bool clamp, HIPDRIVER_LINE) \
    HIPDRIVER_WMMA_BODY(name, generation, depth, a_is_signed ? Element::I##bits : Element::U##bits,                            \
                        b_is_signed ? Element::I##bits : Element::U##bits, I32, call.saturates = clamp)

HIPDRIVER_WMMA(f32_16x16x16_f16_w32, 11, F16, F16, F32)
HIPDRIVER_WMMA(f32_16x16x16_bf16_w32, 11, BF16, BF16, F32)
HIPDRIVER_WMMA_IN_HALVES(f16_16x16x16_f16_w32, F16)
HIPDRIVER_WMMA_IN_HALVES(f16_16x16x16_f16_tied_w32, F16)
HIPDRIVER_WMMA_IN_HALVES(bf16_16x16x16_bf16_w32, BF16)
HIPDRIVER_WMMA_IN_HALVES(bf16_16x16x16_bf16_tied_w32, BF16)
HIPDRIVER_WMMA_OF_INTEGERS(i32_16x16x16_iu8_w32, 11, 16, 8)
HIPDRIVER_WMMA_OF_INTEGERS(i32_16x16x16_iu4_w32, 11, 16, 4)

HIPDRIVER_WMMA(f32_16x16x16_f16_w32_gfx12, 12, F16, F16, F32)
HIPDRIVER_WMMA(f32_16x16x16_bf16_w32_gfx12, 12, BF16, BF16, F32)
HIPDRIVER_WMMA(f16_16x16x16_f16_w32_gfx12, 12, F16, F16, F16)
HIPDRIVER_WMMA(bf16_16x16x16_bf16_w32_gfx12, 12, BF16, BF16, BF16)
HIPDRIVER_WMMA_OF_INTEGERS(i32_16x16x16_iu8_w32_gfx12, 12, 16, 8)
HIPDRIVER_WMMA_OF_INTEGERS(i32_16x16x16_iu4_w32_gfx12, 12, 16, 4)
HIPDRIVER_WMMA_OF_INTEGERS(i32_16x16x32_iu4_w32_gfx12, 12, 32, 4)
#ifdef HIPDRIVER_AMD_FP8_IS_FNUZ
HIPDRIVER_WMMA(f32_16x16x16_fp8_fp8_w32_gfx12, 12, FP8, FP8, F32)
HIPDRIVER_WMMA(f32_16x16x16_fp8_bf8_w32_gfx12, 12, FP8, BF8, F32)
HIPDRIVER_WMMA(f32_16x16x16_bf8_fp8_w32_gfx12, 12, BF8, FP8, F32)
HIPDRIVER_WMMA(f32_16x16x16_bf8_bf8_w32_gfx12, 12, BF8, BF8, F32)
#endif

#undef HIPDRIVER_WMMA_OF_INTEGERS
#undef HIPDRIVER_WMMA_IN_HALVES
#undef HIPDRIVER_WMMA
#undef HIPDRIVER_WMMA_BODY
#undef HIPDRIVER_WMMA_TYPES

#endif

#undef HIPDRIVER_REQUIRE
