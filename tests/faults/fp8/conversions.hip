// Converts each value to fp8, and each code back, by every route that both vendors' headers offer.
// test_fp8_conversions.py has the order of the results.
#include <ATen/ATen.h>
#include <cuda_fp8.h>
#include <hip/hip_fp8.h>

// One value in every source type, with its own bits in each. Its partner in a pair is always 1.
struct Sources {
    float f;
    double d;
    __half h;
    __nv_bfloat16 b;

    __device__ __half2 h2() const { return __halves2half2(__float2half(1), h); }
    __device__ __nv_bfloat162 b2() const { return __halves2bfloat162(__float2bfloat16(1), b); }
};

#define FUNCTIONS(vendor)                                                                                               \
    __device__ void encode(Sources s, vendor##_saturation_t mode, vendor##_fp8_interpretation_t format, uint8_t*& out) { \
        const vendor##_fp8_storage_t one = vendor##_cvt_float_to_fp8(s.f, mode, format);                                \
        const vendor##_fp8x2_storage_t two = vendor##_cvt_float2_to_fp8x2(make_float2(1, s.f), mode, format);           \
        *out++ = one;                                                                                                   \
        *out++ = vendor##_cvt_double_to_fp8(s.d, mode, format);                                                         \
        *out++ = vendor##_cvt_halfraw_to_fp8(s.h, mode, format);                                                        \
        *out++ = vendor##_cvt_bfloat16raw_to_fp8(s.b, mode, format);                                                    \
        *out++ = two >> 8;                                                                                              \
        *out++ = vendor##_cvt_double2_to_fp8x2(make_double2(1, s.d), mode, format) >> 8;                                \
        *out++ = vendor##_cvt_halfraw2_to_fp8x2(s.h2(), mode, format) >> 8;                                             \
        const vendor##_bfloat162_raw raw = s.b2();                                                                      \
        *out++ = vendor##_cvt_bfloat16raw2_to_fp8x2(raw, mode, format) >> 8;                                            \
    }                                                                                                                   \
    __device__ void decode(vendor##_fp8x4_storage_t code, vendor##_fp8_interpretation_t format, float*& out) {          \
        const __half2_raw pair = vendor##_cvt_fp8x2_to_halfraw2(code << 8, format);                                     \
        *out++ = __half2float(vendor##_cvt_fp8_to_halfraw(code, format));                                               \
        *out++ = __high2float(__half2(pair));                                                                           \
    }
FUNCTIONS(__nv)
FUNCTIONS(__hip)

template <typename One, typename Two, typename Four> __device__ void construct(Sources s, uint8_t*& out) {
    static_assert(sizeof(One) == 1 && sizeof(Two) == 2 && alignof(Two) == 2 && sizeof(Four) == 4 && alignof(Four) == 4);
    *out++ = One(s.f).__x;
    *out++ = One(s.d).__x;
    *out++ = One(s.h).__x;
    *out++ = One(s.b).__x;
    *out++ = Two(make_float2(1, s.f)).__x >> 8;
    *out++ = Two(make_double2(s.d, 1)).__x;
    *out++ = Two(s.h2()).__x >> 8;
    *out++ = Two(s.b2()).__x >> 8;
    *out++ = Four(make_float4(1, 1, s.f, 1)).__x >> 16;
    *out++ = Four(make_double4(1, s.d, 1, 1)).__x >> 8;
    *out++ = Four(__float2half2_rn(1), s.h2()).__x >> 24;
    *out++ = Four(s.b2(), __float2bfloat162_rn(1)).__x >> 8;
}

template <typename One, typename Two, typename Four> __device__ void convert(uint8_t code, float*& out, int*& integers) {
    One one;
    Two two;
    Four four;
    one.__x = code;
    two.__x = code << 8;
    four.__x = code << 16;
    *out++ = float(one);
    *out++ = double(one);
    *out++ = __half2float(one.operator __half());
    *out++ = __bfloat162float(one.operator __nv_bfloat16());
    *out++ = two.operator float2().y;
    *out++ = __high2float(two.operator __half2());
    *out++ = four.operator float4().z;
    *integers++ = int(one);
    *integers++ = static_cast<signed char>(one);
    *integers++ = static_cast<unsigned char>(one);
    *integers++ = bool(one);
}

template <typename T> __device__ void pytorch(Sources s, uint8_t code, uint8_t*& codes, float*& values) {
    *codes++ = T(s.f).x;
    *values++ = T(code, T::from_bits());
}

#define FORMAT(vendor, NOSAT, SATFINITE, format, name)                                                 \
    encode(s, NOSAT, format, codes);                                                                   \
    encode(s, SATFINITE, format, codes);                                                               \
    construct<vendor##_fp8_##name, vendor##_fp8x2_##name, vendor##_fp8x4_##name>(s, codes);            \
    decode(code, format, values);                                                                      \
    convert<vendor##_fp8_##name, vendor##_fp8x2_##name, vendor##_fp8x4_##name>(code, values, integers);

constexpr int CODES = 6 * 28 + 4, VALUES = 6 * 9 + 4, INTEGERS = 6 * 4;

__global__ void conversions(const float* f, const double* d, const uint16_t* bits, uint8_t* codes, float* values, int* integers) {
    const int id = blockIdx.x * blockDim.x + threadIdx.x;
    const Sources s = {f[id], d[id], __ushort_as_half(bits[id]), __ushort_as_bfloat16(bits[id])};
    const uint8_t code = bits[id];
    codes += id * CODES;
    values += id * VALUES;
    integers += id * INTEGERS;
    FORMAT(__nv, __NV_NOSAT, __NV_SATFINITE, __NV_E4M3, e4m3)
    FORMAT(__nv, __NV_NOSAT, __NV_SATFINITE, __NV_E5M2, e5m2)
    FORMAT(__hip, __HIP_NOSAT, __HIP_SATFINITE, __HIP_E4M3, e4m3)
    FORMAT(__hip, __HIP_NOSAT, __HIP_SATFINITE, __HIP_E5M2, e5m2)
    FORMAT(__hip, __HIP_NOSAT, __HIP_SATFINITE, __HIP_E4M3_FNUZ, e4m3_fnuz)
    FORMAT(__hip, __HIP_NOSAT, __HIP_SATFINITE, __HIP_E5M2_FNUZ, e5m2_fnuz)
    pytorch<c10::Float8_e4m3fn>(s, code, codes, values);
    pytorch<c10::Float8_e5m2>(s, code, codes, values);
    pytorch<c10::Float8_e4m3fnuz>(s, code, codes, values);
    pytorch<c10::Float8_e5m2fnuz>(s, code, codes, values);
}
