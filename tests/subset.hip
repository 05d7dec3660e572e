// A transpose that traps unless the names that every back end offers give their worked values. `one` is 1, but the
// compiler cannot know that.

// op: transpose
// grid: 2
// block: 64
#include <algorithm>
#include <array>
#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>

#include "subset_names.h"

template <typename Pair> __device__ bool is(Pair pair, float low, float high) { return __low2float(pair) == low && __high2float(pair) == high; }

template <typename Pair> __device__ void pairs(Pair p) {
    assert(is(p, 4, 0.25f) && is(__lowhigh2highlow(p), 0.25f, 4) && is(__habs2(__hneg2(p)), 4, 0.25f));
    assert(is(h2rcp(p), 0.25f, 4) && is(h2sqrt(p), 2, 0.5f) && is(h2rsqrt(p), 0.5f, 2) && is(h2log2(p), 2, -2));
    assert(is(h2exp2(h2floor(p)), 16, 1) && is(__h2div(p, h2rcp(p)), 16, 0.0625f) && is(__hfma2(p, p, p), 20, 0.3125f));
}

__device__ void narrow(int one) {
    const __half2 p = __floats2half2_rn(4 * one, 0.25f);
    pairs(p);
    pairs(__floats2bfloat162_rn(4 * one, 0.25f));
    assert(is(__lows2half2(p, __hneg2(p)), 4, -4) && is(__high2half2(p), 0.25f, 0.25f));
    assert(__half2int_rn(__float2half(2.5f * one)) == 2 && __half2int_rz(__float2half(-1.75f * one)) == -1);
    assert(__hisinf(__float2half(1e6f * one)) && __hip_bfloat16_raw(__float2bfloat16(one)).x == 0x3f80);
    assert(amd_mixed_dot(p, p, 1.0f, false) == 17.0625f);
}

__device__ void integers(int one) {
    const char4 bytes = make_char4(one, -2, 3, -128);
    assert(__dp4a(bytes, bytes, 2) == 16400 && amd_mixed_dot(bytes, bytes, 2, false) == 16400);
    assert(__dp4a(0x7f00ff02 * one, 0x01010101, 0) == 128 && __dp4a(0x7f00ff02u * one, 0x01010101u, 0u) == 384);
    assert(__funnelshift_l(0xab000000u, one, 8) == 0x1ab && __funnelshift_r(0x100, one, 8) == 0x1000001);
    assert(__umul64hi(1ull << 40, (1ull << 30) * one) == 64);
    assert(__double2hiint(one) == 0x3ff00000 && __hiloint2double(0x40000000 * one, __double2loint(one)) == 2);
    const int lane = __lane_id();
    assert(__reduce_add_sync(~0u, lane) == warpSize * (warpSize - 1) / 2 && __reduce_max_sync(~0u, lane) == warpSize - 1);
    assert(__popcll(__match_any_sync(~0u, lane % 4)) == warpSize / 4 && __brev(one) == 0x80000000);
    assert(__any(lane == 3) && !__all(lane == 3) && __ballot(lane < 2) == 3);
    assert(is(__shfl_xor(__floats2bfloat162_rn(lane, 1), 1), lane ^ 1, 1));
}

__device__ void atomics(int one) {
    __shared__ int counts[64];
    int* count = &counts[threadIdx.x];
    __hip_atomic_store(count, 5 * one, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    assert(__hip_atomic_fetch_add(count, 2, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) == 5 && atomicSub_block(count, 3) == 7);
    assert(__hip_atomic_load(count, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) == 4);
}

__device__ void library(int one) {
    std::array<int, 3> values{one, 2, 3};
    std::swap(values[0], values[2]);
    const auto [first, last] = std::make_pair(values[0], *(values.end() - 1));
    assert(first == 3 && last == 1 && std::clamp(7 * one, 0, 5) == 5);
    assert(sqrt(9 * one) == 3 && fabs(std::log2(8u * one) - 3) <= 0x1p-51);  // CUDA's log2 is within 1 ulp.
    assert(fabsf(exp2f(CUDART_L2E_F * one) - 2.7182818f) < 1e-5f && fabsf(__exp10f(2.0f * one) - 100) < 1e-3f);
    float sine, cosine;
    __sincosf(CUDART_PI_F / 6 * one, &sine, &cosine);
    assert(fabsf(sine - 0.5f) < 1e-5f && fabsf(cosine - 0.8660254f) < 1e-5f);
    assert(std::isnan(NAN * one) && std::isinf(INFINITY * one) && fmax(-1.5f * one, 0) == 0);
}

__global__ void __launch_bounds__(64) k(const float* x, float* y, int rows, const __grid_constant__ int cols) {
    const int one = min(rows, 1);
    narrow(one), integers(one), atomics(one), library(one);
    use_every_name(one);
    const auto grid = cooperative_groups::this_grid();
    for (int id = grid.thread_rank(); id < rows * cols; id += grid.size()) y[id % cols * rows + id / cols] = x[id];
}
