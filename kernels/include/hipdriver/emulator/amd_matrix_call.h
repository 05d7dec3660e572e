// What one lane brings to one of AMD's matrix instructions. A kernel's library fills it in, and amd_matrix.h reads it.
#pragma once

namespace hipdriver::amd {

// Each family lays its matrices out over the lanes in its own way.
enum class Family { MFMA, SCALED_MFMA, WMMA_GFX11, WMMA_GFX12 };

// XF32 is a float of which only 10 fraction bits count. The formats of 6 and 4 bits are packed without gaps.
enum class Element { F64, F32, XF32, F16, BF16, I32, I8, U8, I4, U4, E4M3, E5M2, E4M3_FNUZ, E5M2_FNUZ, E2M3, E3M2, E2M1 };

constexpr int bits_in(Element element) {
    switch (element) {
        case Element::F64: return 64;
        case Element::F32: case Element::XF32: case Element::I32: return 32;
        case Element::F16: case Element::BF16: return 16;
        case Element::E2M3: case Element::E3M2: return 6;
        case Element::I4: case Element::U4: case Element::E2M1: return 4;
        default: return 8;
    }
}

// sums += A B, for each of `blocks` results of size x size.
struct MatrixCall {
    Family family;
    int size, depth, blocks;
    Element a_type, b_type, sum_type;
    const void *a, *b;
    void* sums;
    int cbsz, abid, blgp;  // MFMA's ways to share one block's A, or some lanes' B.
    int a_scale, b_scale;  // Of this lane's 32 elements: an exponent with a bias of 127.
    bool in_upper_halves;  // Where gfx11 keeps sums of 16 bits.
    bool saturates;
    bool is_done;
};

}  // namespace hipdriver::amd
