// From a group's largest magnitude to its scale, and from a quotient to q.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

// A group of zeros gets the scale 1. So does one so small that its scale would be subnormal, and have no finite inverse.
__device__ inline float scale_for(float peak, float largest) {
    const float scale = peak / largest;
    return scale < 1.17549435e-38f ? 1.f : scale;
}

// The quotient can pass `largest` only by a few roundings. That rounds back to it in i8, and the fp8 types saturate.
template <typename Q> __device__ inline Q rounded(float quotient) {
    if constexpr (std::is_integral_v<Q>) return Q(__float2int_rn(quotient));
    else return Q(quotient);
}

// Naming NVIDIA's types makes Q one of them. AMD's, which Q would be otherwise, spend time on a test for infinity.
template <> __device__ inline __nv_fp8_e4m3 rounded(float quotient) { return __nv_fp8_e4m3(quotient); }
template <> __device__ inline __nv_fp8_e5m2 rounded(float quotient) { return __nv_fp8_e5m2(quotient); }
