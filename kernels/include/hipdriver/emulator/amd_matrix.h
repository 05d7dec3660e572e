// The arithmetic of AMD's matrix instructions, for a whole wave at once.
//
// The layouts are those of AMD's Matrix Instruction Calculator. It does not cover gfx950: its longer MFMA forms follow
// the same rule, and its scaled ones follow AMD's guide to programming matrix cores.
#pragma once

#include <stdint.h>
#include <string.h>

#include "amd_matrix_call.h"

namespace emulator::amd {

using namespace hipdriver::amd;

struct Place { int lane, element; };

// Where A[line][k] or B[k][line] lies.
inline Place input_place(const MatrixCall& form, Element type, int block, int line, int k) {
    // Each half of the wave has all of A and B, and uses its own copy.
    if (form.family == Family::WMMA_GFX11) return {16 * block + line, k};
    // gfx12 interleaves its halves' shares of k, but does so alike in A and B.
    if (form.family == Family::WMMA_GFX12) return {k / (form.depth / 2) * 16 + line, k % (form.depth / 2)};
    // A lane has 16 elements of each half of k.
    if (form.family == Family::SCALED_MFMA && bits_in(type) == 8) {
        const int half = form.depth / 2;
        return {k % half / 16 * form.size + line, k / half * 16 + k % 16};
    }
    const int per_lane = form.size * form.depth * form.blocks / 64;
    return {(k / per_lane * form.blocks + block) * form.size + line, k % per_lane};
}

// Where D[row][column] lies. A lane always keeps to one column.
inline Place output_place(const MatrixCall& form, int block, int row, int column) {
    if (form.family == Family::WMMA_GFX11) {
        const int word = row / 2;
        return {row % 2 * 16 + column, bits_in(form.sum_type) == 16 ? 2 * word + form.in_upper_halves : word};
    }
    if (form.family == Family::WMMA_GFX12) return {row / 8 * 16 + column, row % 8};
    // The rows go in bands to one run of lanes after another.
    const int height = form.sum_type == Element::F64 ? 1 : 4, band = row / height, runs = 64 / form.size;
    if (form.size == 4) return {(band * form.blocks + block) * 4 + column, row % height};
    return {band % runs * form.size + column, block * form.size / runs + band / runs * height + row % height};
}

// The lane whose B is used in the place of this one's.
inline int lane_for_b(int lane, int blgp) {
    if (blgp == 0) return lane;
    if (blgp <= 2) return lane % 32 + 32 * (blgp - 1);
    if (blgp == 3) return (lane + 16) % 64;
    return lane % 16 + 16 * (blgp - 4);
}

inline float float_of(uint32_t bits) { return __builtin_bit_cast(float, bits); }

// The value of a finite code in a format of fewer than 32 bits.
inline float small_float(uint32_t code, int exponent_bits, int fraction_bits, int bias) {
    const uint32_t fraction = code % (1 << fraction_bits), exponent = (code >> fraction_bits) % (1 << exponent_bits);
    const float last_place = float_of((127 + (exponent ? exponent : 1) - bias - fraction_bits) << 23);
    const float magnitude = (exponent ? fraction + (1 << fraction_bits) : fraction) * last_place;
    return code >> (exponent_bits + fraction_bits) ? -magnitude : magnitude;
}

inline float half_value(uint32_t code) {
    if ((code & 0x7c00) == 0x7c00) return float_of(code >> 15 << 31 | 0x7f800000 | (code & 0x3ff) << 13);
    return small_float(code, 5, 10, 15);
}

__attribute__((noinline)) inline double read(const void* registers, int element, Element type) {
    const int bits = bits_in(type), first = element * bits;
    const auto* bytes = static_cast<const uint8_t*>(registers) + first / 8;
    uint64_t code = 0;
    for (int at = (first % 8 + bits - 1) / 8; at >= 0; --at) code = code << 8 | bytes[at];
    code = code >> first % 8 & ~0ull >> (64 - bits);
    const double nan = __builtin_nan("");
    switch (type) {
        case Element::F64: return __builtin_bit_cast(double, code);
        case Element::F32: return float_of(code);
        case Element::XF32: return float_of(code & 0xffffe000);
        case Element::F16: return half_value(code);
        case Element::BF16: return float_of(code << 16);
        case Element::I32: return int32_t(code);
        case Element::I8: return int8_t(code);
        case Element::I4: return int8_t(code << 4) >> 4;
        case Element::U8: case Element::U4: return code;
        case Element::E4M3: return (code & 0x7f) == 0x7f ? nan : small_float(code, 4, 3, 7);
        case Element::E5M2: return half_value(code << 8);
        case Element::E4M3_FNUZ: return code == 0x80 ? nan : small_float(code, 4, 3, 8);
        case Element::E5M2_FNUZ: return code == 0x80 ? nan : small_float(code, 5, 2, 16);
        case Element::E2M3: return small_float(code, 2, 3, 1);
        case Element::E3M2: return small_float(code, 3, 2, 3);
        case Element::E2M1: return small_float(code, 2, 1, 1);
    }
    return nan;
}

// The nearest code of 16 bits, with ties to even.
inline uint16_t narrow(float value, Element type) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, value), sign = bits >> 16 & 0x8000, rest = bits & 0x7fffffff;
    if (value != value) return 0x7fff;
    if (type == Element::BF16) return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    if (rest >= 0x477ff000) return sign | 0x7c00;
    if (rest < 0x38800000) return sign | (__builtin_bit_cast(uint32_t, float_of(rest) + 0.5f) & 0x7ff);
    return sign | (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
}

inline void write(const MatrixCall& call, int element, double sum) {
    if (call.sum_type == Element::F64) {
        static_cast<double*>(call.sums)[element] = sum;
    } else if (call.sum_type == Element::F32) {
        static_cast<float*>(call.sums)[element] = sum;
    } else if (call.sum_type == Element::I32) {
        if (call.saturates) sum = sum < INT32_MIN ? INT32_MIN : sum > INT32_MAX ? INT32_MAX : sum;
        static_cast<uint32_t*>(call.sums)[element] = int64_t(sum);
    } else {
        static_cast<uint16_t*>(call.sums)[element] = narrow(sum, call.sum_type);
    }
}

inline double scale_factor(int exponent) {
    return exponent == 255 ? __builtin_nan("") : __builtin_bit_cast(double, uint64_t(1023 + exponent - 127) << 52);
}

// Carries out the instruction that `form` describes, for every lane. A lane without a call gives zeros.
// Sums are kept in double, which is exact for the integer forms, and rounded once.
inline void multiply(const MatrixCall& form, MatrixCall* const (&calls)[64]) {
    // The compiler takes constant scales of 0 to mean the instruction that has none.
    bool is_scaled = false;
    for (const MatrixCall* call : calls) is_scaled |= call && (call->a_scale || call->b_scale);

    const int size = form.size, depth = form.depth;
    static thread_local double a[2048], b[2048];  // [k][line]. A fiber's stack is small.
    for (int block = 0; block < form.blocks; ++block) {
        const int block_of_a = (block >> form.cbsz << form.cbsz) + form.abid;
        for (int k = 0; k < depth; ++k)
            for (int line = 0; line < size; ++line) {
                const Place in_a = input_place(form, form.a_type, block_of_a, line, k), in_b = input_place(form, form.b_type, block, line, k);
                const MatrixCall *with_a = calls[in_a.lane % 64], *with_b = calls[lane_for_b(in_b.lane, form.blgp) % 64];
                double &left = a[k * size + line], &right = b[k * size + line];
                left = with_a ? read(with_a->a, in_a.element, form.a_type) : 0;
                right = with_b ? read(with_b->b, in_b.element, form.b_type) : 0;
                const MatrixCall* with_scales = is_scaled ? calls[k / 32 * size + line] : nullptr;
                if (with_scales) left *= scale_factor(with_scales->a_scale), right *= scale_factor(with_scales->b_scale);
            }
        for (int row = 0; row < size; ++row) {
            if (form.family == Family::WMMA_GFX11 && row % 2 != block) continue;
            double products[32] = {};
            for (int k = 0; k < depth; ++k)
                for (int first = 0; first < size; first += 4)
                    for (int i = 0; i < 4; ++i) products[first + i] += a[k * size + row] * b[k * size + first + i];
            const Place start = output_place(form, block, row, 0);
            for (int column = 0; column < size; ++column)
                if (const MatrixCall* call = calls[start.lane + column])
                    write(*call, start.element, read(call->sums, start.element, form.sum_type) + products[column]);
        }
    }
    for (MatrixCall* call : calls)
        if (call) call->is_done = true;
}

}  // namespace emulator::amd
