// AMD's instructions that each lane carries out by itself. The approximate ones have full accuracy here.
#pragma once

HIPDRIVER_BUILTIN float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
HIPDRIVER_BUILTIN float __builtin_amdgcn_rsqf(float x) { return rsqrtf(x); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_sqrtf(float x) { return sqrtf(x); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_exp2f(float x) { return exp2f(x); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_logf(float x) { return log2f(x); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_sinf(float turns) { return sin(2 * M_PI * turns); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_cosf(float turns) { return cos(2 * M_PI * turns); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_ldexpf(float x, int exponent) { return ldexpf(x, exponent); }
HIPDRIVER_BUILTIN float __builtin_amdgcn_fmed3f(float x, float y, float z) { return max(min(x, y), min(max(x, y), z)); }

// Each byte of the selector picks one of eight bytes, the sign of one of four halves, 0 or 0xff.
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selector) {
    const uint64_t both = uint64_t(high) << 32 | low;
    unsigned result = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        const int choice = selector >> shift & 0xff;
        unsigned byte = choice == 12 ? 0 : 0xff;
        if (choice < 8) byte = both >> 8 * choice & 0xff;
        else if (choice < 12) byte *= both >> (16 * (choice - 8) + 15) & 1;
        result |= byte << shift;
    }
    return result;
}
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_alignbit(unsigned high, unsigned low, unsigned by) { return (uint64_t(high) << 32 | low) >> by % 32; }
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_alignbyte(unsigned high, unsigned low, unsigned by) { return __builtin_amdgcn_alignbit(high, low, by % 4 * 8); }
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_ubfe(unsigned word, unsigned first, unsigned width) { return word >> first % 32 & ((1u << width % 32) - 1); }

// Two floats as two halves, each rounded towards zero.
#ifdef __clang__
#define HIPDRIVER_TWO_HALVES __fp16 __attribute__((ext_vector_type(2)))
#elif defined(HIPDRIVER_HAS_FLOAT16)
#define HIPDRIVER_TWO_HALVES _Float16 __attribute__((vector_size(4)))
#endif
#ifdef HIPDRIVER_TWO_HALVES
namespace hipdriver::amd { typedef HIPDRIVER_TWO_HALVES TwoHalves; }
HIPDRIVER_BUILTIN hipdriver::amd::TwoHalves __builtin_amdgcn_cvt_pkrtz(float low, float high) {
    return hipdriver::bit_cast<hipdriver::amd::TwoHalves>(__half2(__float2half_rz(low), __float2half_rz(high)));
}
#endif

template <typename Pair> HIPDRIVER_INLINE float __builtin_amdgcn_fdot2(Pair p, Pair q, float sum, bool saturate) {
    return amd_mixed_dot(hipdriver::bit_cast<__half2>(p), hipdriver::bit_cast<__half2>(q), sum, saturate);
}

namespace hipdriver::amd {

// start plus the products of the bytes of two words.
HIPDRIVER_INLINE int64_t dot_bytes(bool p_is_signed, unsigned p, bool q_is_signed, unsigned q, int64_t start) {
    for (int shift = 0; shift < 32; shift += 8)
        start += (p_is_signed ? int8_t(p >> shift) : uint8_t(p >> shift)) * (q_is_signed ? int8_t(q >> shift) : uint8_t(q >> shift));
    return start;
}

}  // namespace hipdriver::amd

HIPDRIVER_BUILTIN int __builtin_amdgcn_sudot4(bool p_is_signed, int p, bool q_is_signed, int q, int start, bool saturate) {
    const int64_t sum = hipdriver::amd::dot_bytes(p_is_signed, p, q_is_signed, q, start);
    return saturate ? std::clamp<int64_t>(sum, INT_MIN, INT_MAX) : sum;
}
HIPDRIVER_BUILTIN int __builtin_amdgcn_sdot4(int p, int q, int start, bool saturate) { return __builtin_amdgcn_sudot4(true, p, true, q, start, saturate); }
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_udot4(unsigned p, unsigned q, unsigned start, bool saturate) {
    const int64_t sum = hipdriver::amd::dot_bytes(false, p, false, q, start);
    return saturate && sum > UINT_MAX ? UINT_MAX : sum;
}
