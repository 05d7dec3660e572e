// AMD's matrix instructions (MFMA) that take one block. The emulator does the arithmetic: see hipdriver_mfma.
#pragma once

namespace hipdriver {

// A condition that a template's static_assert checks only when that template is used.
template <bool CONDITION, typename> constexpr bool WHEN_USED = CONDITION;

// Operand is float, or four 16-bit values in any vector type. Element says what those are.
template <int SIZE, typename Element, typename Operand, typename Sums>
HIPDRIVER_INLINE Sums mfma(Operand a, Operand b, Sums c, bool has_modifiers, int line) {
    constexpr int DEPTH = sizeof(Operand) / sizeof(Element), COUNT = SIZE * SIZE / 64;
    static_assert(sizeof(Operand) == (sizeof(Element) == 2 ? 8 : 4) && sizeof(Sums) == 4 * COUNT, "an MFMA operand has the wrong size");
    struct Elements { Element at[DEPTH]; };
    struct Floats { float at[COUNT]; };
    const Elements left = bit_cast<Elements>(a), right = bit_cast<Elements>(b);
    float operands[8] = {};
    for (int i = 0; i < DEPTH; ++i) operands[i] = left.at[i], operands[4 + i] = right.at[i];
    Floats sums = bit_cast<Floats>(c);
    hipdriver_mfma(line, SIZE, DEPTH, operands, sums.at, has_modifiers);
    return bit_cast<Sums>(sums);
}

}  // namespace hipdriver

// The driver defines these from its table of architectures.
#ifndef HIPDRIVER_HAS_MFMA
#define HIPDRIVER_HAS_MFMA 0
#endif
#ifndef HIPDRIVER_HAS_MFMA_BF16_1K
#define HIPDRIVER_HAS_MFMA_BF16_1K 0
#endif

#define HIPDRIVER_MFMA(name, size, Element, Operand, is_available)                                           \
    template <typename Vector = void, typename Sums>                                                         \
    HIPDRIVER_INLINE Sums __builtin_amdgcn_mfma_f32_##name(Operand a, Operand b, Sums c, int cbsz, int abid, int blgp, int line = __builtin_LINE()) { \
        static_assert(hipdriver::WHEN_USED<is_available, Sums>, "this architecture has no mfma_f32_" #name " instruction"); \
        return hipdriver::mfma<size, Element>(a, b, c, cbsz || abid || blgp, line);                          \
    }
HIPDRIVER_MFMA(16x16x16f16, 16, __half, Vector, HIPDRIVER_HAS_MFMA)
HIPDRIVER_MFMA(32x32x8f16, 32, __half, Vector, HIPDRIVER_HAS_MFMA)
HIPDRIVER_MFMA(16x16x16bf16_1k, 16, __hip_bfloat16, Vector, HIPDRIVER_HAS_MFMA_BF16_1K)
HIPDRIVER_MFMA(32x32x8bf16_1k, 32, __hip_bfloat16, Vector, HIPDRIVER_HAS_MFMA_BF16_1K)
HIPDRIVER_MFMA(16x16x4f32, 16, float, float, HIPDRIVER_HAS_MFMA)
HIPDRIVER_MFMA(32x32x2f32, 32, float, float, HIPDRIVER_HAS_MFMA)
#undef HIPDRIVER_MFMA
