// A transpose of one element that traps unless the usual ways to write an fp8 conversion give their worked values.

// op: transpose
// grid: 1
// block: 1
// requires: rows == 1, cols == 1
#include <c10/util/Float8_e4m3fn.h>
#include <cuda_fp8.h>
#include <hip/hip_fp8.h>

__device__ void nvidia(float one) {
    const __nv_fp8_e4m3 q = static_cast<__nv_fp8_e4m3>(17 * one);
    assert(static_cast<float>(q) == 16 && __half2float(static_cast<__half>(q)) == 16 && float((__nv_bfloat16)q) == 16);
    assert(float(__nv_fp8_e5m2(3)) == 3 && float(__nv_fp8_e4m3(INFINITY * one)) == 448);
    const __nv_fp8x2_e4m3 two(make_float2(one, 2));
    assert(static_cast<float2>(two).y == 2 && __low2float(static_cast<__half2>(two)) == 1);
    assert(static_cast<float4>(__nv_fp8x4_e5m2(make_float4(one, 2, 3, 4))).w == 4);
    const __half_raw raw = __nv_cvt_fp8_to_halfraw(q.__x, __NV_E4M3);
    assert(raw.x == 0x4c00 && __half2float(__half(raw)) == 16);
}

__device__ void amd(float one) {
    const __hip_fp8_e4m3_fnuz q = 17 * one;
    const float wide = q;
    const __half half = q;
    const __hip_bfloat16 bfloat = q;
    assert(wide == 16 && __half2float(half) == 16 && float(bfloat) == 16 && int(q) == 16);
    const __hip_fp8_e5m2 from_half = half;
    const __hip_fp8x2_e4m3 two = make_float2(one, 1000);
    const float2 pair = two;
    assert(float(from_half) == 16 && pair.y == 448);
    using T = __hip_fp8_e4m3_fnuz;
    assert(__hip_cvt_float_to_fp8(1000 * one, T::__default_saturation, T::__default_interpret) == 0x7f);
}

__device__ void pytorch(float one) {
    constexpr c10::Float8_e4m3fn largest = std::numeric_limits<c10::Float8_e4m3fn>::max();
    const c10::Float8_e4m3fnuz zero = 0 * one;
    assert(largest * one == 448 && float(-largest) == -448 && (-zero).x == 0);
}

__global__ void k(const float* x, float* y, int rows) {
    {
        EVERY_NAME
    }
    nvidia(rows);
    amd(rows);
    pytorch(rows);
    *y = *x;
}
