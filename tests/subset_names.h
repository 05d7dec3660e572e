// Uses each name of docs/portability.md, so that a back end that lacks one does not compile this. A part of subset.hip.
#pragma once

struct Memory {
    int i;
    unsigned u;
    unsigned long long wide;
    float f;
    double d;
    __half h;
    __half2 h2;
    __hip_bfloat16 b;
    __hip_bfloat162 b2;
};

__device__ Memory memory_of_thread[128];
__constant__ int constant_value = 1;

template <typename... Values> __device__ void use(const Values&...) {}
__host__ __device__ __forceinline__ int inlined(int value) { return value; }
__device__ __noinline__ int not_inlined(const int* __restrict__ address) { return *address; }

// Each function below gets 1 as `i`, `f` and `d`.

__device__ void language(Memory* memory, int i, float f, double d) {
    __shared__ __align__(16) float fixed[warpSize];
    HIP_DYNAMIC_SHARED(float, dynamic)
    use(fixed, dynamic, constant_value, inlined(i), not_inlined(&i));
    memcpy(&memory->i, &i, sizeof i);
    memset(&memory->i, 0, sizeof i);
    assert(i == 1);
    if (i == 2) printf("%d\n", i);
    if (i == 3) abort();
    if (i == 4) __trap();
#define EACH(name) use(name.x + name.y + name.z);
    EACH(threadIdx) EACH(blockIdx) EACH(blockDim) EACH(gridDim)
#undef EACH
    use(hipThreadIdx_x, hipThreadIdx_y, hipThreadIdx_z, hipBlockIdx_x, hipBlockIdx_y, hipBlockIdx_z, hipBlockDim_x,
        hipBlockDim_y, hipBlockDim_z, hipGridDim_x, hipGridDim_y, hipGridDim_z);
    static_assert(warpSize >= 32);
    use(dim3(1, 2, 3));
    __builtin_assume(i > 0);
#define EACH(name) use(name(&memory->f));
    EACH(__ldg) EACH(__ldca) EACH(__ldcg) EACH(__ldcs) EACH(__ldcv) EACH(__ldlu) EACH(__builtin_nontemporal_load)
#undef EACH
#define EACH(name) name(&memory->f, f);
    EACH(__stwb) EACH(__stcg) EACH(__stcs) EACH(__stwt)
#undef EACH
    __builtin_nontemporal_store(f, &memory->f);
}

__device__ void types(Memory* memory, int i, float f, double d) {
    use(make_float4(f, f, f, f) * 2.0f + float4{}, make_double2(d, d) - double2{});
#define EACH(name) use(name(i));
    EACH(int8_t) EACH(uint8_t) EACH(int16_t) EACH(uint16_t) EACH(int32_t) EACH(uint32_t) EACH(int64_t) EACH(uint64_t)
    EACH(size_t) EACH(ssize_t) EACH(ptrdiff_t) EACH(intptr_t) EACH(uintptr_t) EACH(uchar) EACH(ushort) EACH(uint)
    EACH(ulong)
#undef EACH
#define EACH(name) use(name{});
    EACH(char1) EACH(char2) EACH(char3) EACH(char4) EACH(uchar1) EACH(uchar2) EACH(uchar3) EACH(uchar4) EACH(short1)
    EACH(short2) EACH(short3) EACH(short4) EACH(ushort1) EACH(ushort2) EACH(ushort3) EACH(ushort4) EACH(int1) EACH(int2)
    EACH(int3) EACH(int4) EACH(uint1) EACH(uint2) EACH(uint3) EACH(uint4) EACH(long1) EACH(long2) EACH(long3)
    EACH(long4) EACH(ulong1) EACH(ulong2) EACH(ulong3) EACH(ulong4) EACH(longlong1) EACH(longlong2) EACH(longlong3)
    EACH(longlong4) EACH(ulonglong1) EACH(ulonglong2) EACH(ulonglong3) EACH(ulonglong4) EACH(float1) EACH(float2)
    EACH(float3) EACH(float4) EACH(double1) EACH(double2) EACH(double3) EACH(double4)
#undef EACH
#define EACH(name) use(name(1, 2));
    EACH(make_char2) EACH(make_uchar2) EACH(make_short2) EACH(make_ushort2) EACH(make_int2) EACH(make_uint2)
    EACH(make_long2) EACH(make_ulong2) EACH(make_longlong2) EACH(make_ulonglong2) EACH(make_float2) EACH(make_double2)
#undef EACH
#define EACH(name) use(name(1, 2, 3));
    EACH(make_char3) EACH(make_uchar3) EACH(make_short3) EACH(make_ushort3) EACH(make_int3) EACH(make_uint3)
    EACH(make_long3) EACH(make_ulong3) EACH(make_longlong3) EACH(make_ulonglong3) EACH(make_float3) EACH(make_double3)
#undef EACH
#define EACH(name) use(name(1, 2, 3, 4));
    EACH(make_char4) EACH(make_uchar4) EACH(make_short4) EACH(make_ushort4) EACH(make_int4) EACH(make_uint4)
    EACH(make_long4) EACH(make_ulong4) EACH(make_longlong4) EACH(make_ulonglong4) EACH(make_float4) EACH(make_double4)
#undef EACH
    use(CHAR_BIT, SHRT_MAX, USHRT_MAX, INT_MIN, INT_MAX, UINT_MAX, LLONG_MIN, LLONG_MAX, ULLONG_MAX, SIZE_MAX, INT8_MIN,
        INT8_MAX, UINT8_MAX, INT16_MIN, INT16_MAX, UINT16_MAX, INT32_MIN, INT32_MAX, UINT32_MAX, INT64_MIN, INT64_MAX,
        UINT64_MAX);
#define EACH(name) use(name(1));
    EACH(UINT8_C) EACH(UINT16_C) EACH(INT32_C) EACH(UINT32_C) EACH(INT64_C) EACH(UINT64_C)
#undef EACH
    use(NULL);
    use(INFINITY, NAN, HUGE_VAL, HUGE_VALF, FLT_MIN, FLT_MAX, FLT_EPSILON, DBL_MIN, DBL_MAX, DBL_EPSILON);
    use(M_E, M_LOG2E, M_LN2, M_PI, M_SQRT2, M_SQRT1_2, CUDART_INF, CUDART_INF_F, CUDART_NAN_F, CUDART_L2E_F,
        CUDART_LN2_F, CUDART_PI_F, CUDART_MAX_NORMAL_F, HIP_INF, HIP_INF_F, HIP_NAN_F, HIP_L2E_F, HIP_LN2_F, HIP_PI_F);
#define EACH(name) use(name{});
    EACH(hipComplex) EACH(hipFloatComplex) EACH(hipDoubleComplex) EACH(cuComplex) EACH(cuFloatComplex)
    EACH(cuDoubleComplex)
#undef EACH
#define EACH(name) use(name(f, f));
    EACH(make_hipFloatComplex) EACH(make_hipDoubleComplex) EACH(make_cuFloatComplex) EACH(make_cuDoubleComplex)
#undef EACH
#define EACH(name) use(name(make_float2(f, f)));
    EACH(hipCrealf) EACH(hipCimagf) EACH(hipConjf) EACH(cuCrealf) EACH(cuCimagf) EACH(cuConjf)
#undef EACH
#define EACH(name) use(name(make_float2(f, f), make_float2(f, f)));
    EACH(hipCaddf) EACH(hipCsubf) EACH(hipCmulf) EACH(cuCaddf) EACH(cuCsubf) EACH(cuCmulf)
#undef EACH
    use(hipCfmaf(make_float2(f, f), make_float2(f, f), make_float2(f, f)));
    use(cuCfmaf(make_float2(f, f), make_float2(f, f), make_float2(f, f)));
#define EACH(name) use(name(make_double2(d, d)));
    EACH(hipCreal) EACH(hipCimag) EACH(hipConj) EACH(cuCreal) EACH(cuCimag) EACH(cuConj)
#undef EACH
#define EACH(name) use(name(make_double2(d, d), make_double2(d, d)));
    EACH(hipCadd) EACH(hipCsub) EACH(hipCmul) EACH(cuCadd) EACH(cuCsub) EACH(cuCmul)
#undef EACH
    use(hipCfma(make_double2(d, d), make_double2(d, d), make_double2(d, d)));
    use(cuCfma(make_double2(d, d), make_double2(d, d), make_double2(d, d)));
}

__device__ void mathematics(Memory* memory, int i, float f, double d) {
#define EACH(name) use(name(f), name(d), name(i));
    EACH(exp) EACH(exp2) EACH(expm1) EACH(log) EACH(log2) EACH(log10) EACH(log1p) EACH(sqrt) EACH(rsqrt) EACH(cbrt)
    EACH(fabs) EACH(sin) EACH(cos) EACH(tan) EACH(asin) EACH(acos) EACH(atan) EACH(sinh) EACH(cosh) EACH(tanh) EACH(erf)
    EACH(erfc) EACH(floor) EACH(ceil) EACH(trunc) EACH(round) EACH(rint) EACH(nearbyint) EACH(abs) EACH(isnan)
    EACH(isinf) EACH(isfinite) EACH(signbit)
#undef EACH
#define EACH(name) use(name(f, f), name(d, d), name(i, i), name(f, d));
    EACH(pow) EACH(fmod) EACH(copysign) EACH(atan2) EACH(hypot) EACH(fmax) EACH(fmin) EACH(min) EACH(max)
#undef EACH
    use(fma(f, f, f), fma(d, d, d));
#define EACH(name) use(name(f));
    EACH(expf) EACH(exp2f) EACH(expm1f) EACH(logf) EACH(log2f) EACH(log10f) EACH(log1pf) EACH(sqrtf) EACH(rsqrtf)
    EACH(cbrtf) EACH(fabsf) EACH(sinf) EACH(cosf) EACH(tanf) EACH(asinf) EACH(acosf) EACH(atanf) EACH(sinhf) EACH(coshf)
    EACH(tanhf) EACH(erff) EACH(erfcf) EACH(floorf) EACH(ceilf) EACH(truncf) EACH(roundf) EACH(rintf) EACH(nearbyintf)
    EACH(exp10f)
#undef EACH
#define EACH(name) use(name(f, f));
    EACH(powf) EACH(fmodf) EACH(copysignf) EACH(atan2f) EACH(hypotf) EACH(fmaxf) EACH(fminf) EACH(fdividef)
#undef EACH
    use(fmaf(f, f, f));
    use(ldexpf(f, i));
    sincosf(f, &memory->f, &memory->f);
    __sincosf(f, &memory->f, &memory->f);
    sincos(d, &memory->d, &memory->d);
#define EACH(name) use(name(f));
    EACH(__expf) EACH(__exp10f) EACH(__logf) EACH(__log2f) EACH(__log10f) EACH(__sinf) EACH(__cosf) EACH(__tanf)
    EACH(__saturatef)
#undef EACH
    use(__powf(f, f));
    use(__fdividef(f, f));
#define EACH(name) use(name(f));
    EACH(__frcp_rn) EACH(__fsqrt_rn) EACH(__frsqrt_rn) EACH(__drcp_rn) EACH(__dsqrt_rn)
#undef EACH
#define EACH(name) use(name(f, f));
    EACH(__fadd_rn) EACH(__fsub_rn) EACH(__fmul_rn) EACH(__fdiv_rn) EACH(__dadd_rn) EACH(__dsub_rn) EACH(__dmul_rn)
    EACH(__ddiv_rn)
#undef EACH
    use(__fmaf_rn(f, f, f));
    use(__fma_rn(f, f, f));
#define EACH(name) use(name(i));
    EACH(__float2int_rn) EACH(__float2int_rz) EACH(__float2int_rd) EACH(__float2int_ru) EACH(__int2float_rn)
    EACH(__double2float_rn) EACH(__float_as_int) EACH(__float_as_uint) EACH(__int_as_float) EACH(__uint_as_float)
    EACH(__double_as_longlong) EACH(__longlong_as_double) EACH(__double2hiint) EACH(__double2loint)
#undef EACH
    use(__hiloint2double(i, i));
#define EACH(name) use(name(i));
    EACH(__popc) EACH(__popcll) EACH(__ffs) EACH(__clz) EACH(__clzll) EACH(__brev)
#undef EACH
    use(__ffsll(1ll * i), __ffsll(1ull * i));
#define EACH(name) use(name(i, i));
    EACH(__mul24) EACH(__umul24) EACH(__umulhi) EACH(__umul64hi)
#undef EACH
#define EACH(name) use(name(i, i, i));
    EACH(__funnelshift_l) EACH(__funnelshift_r) EACH(__byte_perm)
#undef EACH
    use(__dp4a(i, i, i));
    use(amd_mixed_dot(char4{}, char4{}, i, false));
}

__device__ void halves(Memory* memory, int i, float f, double d) {
    const __half h(f);
    const __half2 h2(h, h);
    const __hip_bfloat16 b(f);
    const __hip_bfloat162 b2(b, b);
    use(h + h, h * h, -h, h < h, h2 + h2, b + b, b * b, -b, b < b, b2 + b2, float(h), float(b), __half(d), __hip_bfloat16(d));
#define EACH(name) use(name{});
    EACH(__half) EACH(half) EACH(__half2) EACH(half2) EACH(__half_raw) EACH(__hip_bfloat16) EACH(__nv_bfloat16)
    EACH(nv_bfloat16) EACH(hip_bfloat16) EACH(__hip_bfloat162) EACH(__nv_bfloat162) EACH(nv_bfloat162)
    EACH(__hip_bfloat16_raw) EACH(__nv_bfloat16_raw)
#undef EACH
#define EACH(name) use(name(f));
    EACH(__float2half) EACH(__float2half_rn) EACH(__float2half_rd) EACH(__float2half_ru) EACH(__float2half_rz)
    EACH(__double2half) EACH(__float2half2_rn)
#undef EACH
#define EACH(name) use(name(i));
    EACH(__int2half_rn) EACH(__ushort_as_half) EACH(__short_as_half)
#undef EACH
#define EACH(name) use(name(h));
    EACH(__half2float) EACH(__half2int_rn) EACH(__half2int_rz) EACH(__half_as_ushort) EACH(__half_as_short)
    EACH(__half2half2)
#undef EACH
#define EACH(name) use(name(h2));
    EACH(__low2half) EACH(__high2half) EACH(__low2half2) EACH(__high2half2) EACH(__half22float2)
#undef EACH
    use(__lows2half2(h2, h2));
    use(__highs2half2(h2, h2));
    use(make_half2(h, h));
    use(__halves2half2(h, h));
    use(__floats2half2_rn(f, f));
    use(__float22half2_rn(make_float2(f, f)));
#define EACH(name) use(name(f));
    EACH(__float2bfloat16) EACH(__float2bfloat16_rn) EACH(__float2bfloat16_rd) EACH(__float2bfloat16_ru)
    EACH(__float2bfloat16_rz) EACH(__double2bfloat16) EACH(__float2bfloat162_rn)
#undef EACH
#define EACH(name) use(name(i));
    EACH(__int2bfloat16_rn) EACH(__ushort_as_bfloat16) EACH(__short_as_bfloat16)
#undef EACH
#define EACH(name) use(name(b));
    EACH(__bfloat162float) EACH(__bfloat162int_rn) EACH(__bfloat162int_rz) EACH(__bfloat16_as_ushort)
    EACH(__bfloat16_as_short) EACH(__bfloat162bfloat162)
#undef EACH
#define EACH(name) use(name(b2));
    EACH(__low2bfloat16) EACH(__high2bfloat16) EACH(__low2bfloat162) EACH(__high2bfloat162) EACH(__bfloat1622float2)
#undef EACH
    use(__lows2bfloat162(b2, b2));
    use(__highs2bfloat162(b2, b2));
    use(make_bfloat162(b, b));
    use(__halves2bfloat162(b, b));
    use(__floats2bfloat162_rn(f, f));
    use(__float22bfloat162_rn(make_float2(f, f)));
#define EACH(name) use(name(h, h), name(b, b));
    EACH(__hadd) EACH(__hadd_rn) EACH(__hsub) EACH(__hmul) EACH(__hmul_rn) EACH(__hdiv) EACH(__hmax) EACH(__hmin)
    EACH(__heq) EACH(__hne) EACH(__hlt) EACH(__hle) EACH(__hgt) EACH(__hge)
#undef EACH
#define EACH(name) use(name(h), name(b));
    EACH(__hneg) EACH(__habs) EACH(__hisnan) EACH(__hisinf) EACH(hexp) EACH(hexp2) EACH(hlog) EACH(hlog2) EACH(hsqrt)
    EACH(hrsqrt) EACH(hfloor) EACH(hceil) EACH(hrint) EACH(hrcp)
#undef EACH
    use(__hfma(h, h, h), __hfma(b, b, b));
#define EACH(name) use(name(h2, h2), name(b2, b2));
    EACH(__hadd2) EACH(__hadd2_rn) EACH(__hsub2) EACH(__hmul2) EACH(__hmul2_rn) EACH(__h2div) EACH(__hmax2)
    EACH(__hmin2)
#undef EACH
#define EACH(name) use(name(h2), name(b2));
    EACH(__hneg2) EACH(__habs2) EACH(h2exp) EACH(h2exp2) EACH(h2log) EACH(h2log2) EACH(h2sqrt) EACH(h2rsqrt)
    EACH(h2floor) EACH(h2ceil) EACH(h2rint) EACH(h2rcp) EACH(__low2float) EACH(__high2float) EACH(__lowhigh2highlow)
#undef EACH
    use(__hfma2(h2, h2, h2), __hfma2(b2, b2, b2));
}

__device__ void threads(Memory* memory, int i, float f, double d) {
    const __half h(f);
    const __half2 h2(h, h);
    const __hip_bfloat16 b(f);
    const __hip_bfloat162 b2(b, b);
    use(atomicAdd(&memory->h, h), atomicAdd(&memory->h2, h2), atomicAdd(&memory->b, b), atomicAdd(&memory->b2, b2));
#define EACH(name) name();
    EACH(__syncthreads) EACH(__syncwarp) EACH(__threadfence) EACH(__threadfence_block) EACH(__threadfence_system)
#undef EACH
#define EACH(name) name(i);
    EACH(__syncthreads_count) EACH(__syncthreads_and) EACH(__syncthreads_or) EACH(__nanosleep)
#undef EACH
#define EACH(name) use(name(i, 1), name(f, 1, 16), name(d, 1), name(h, 1), name(h2, 1), name(b, 1), name(b2, 1));
    EACH(__shfl) EACH(__shfl_up) EACH(__shfl_down) EACH(__shfl_xor)
#undef EACH
#define EACH(name) use(name(~0u, i, 1), name(~0u, f, 1, 16), name(~0u, h, 1), name(~0u, b, 1));
    EACH(__shfl_sync) EACH(__shfl_up_sync) EACH(__shfl_down_sync) EACH(__shfl_xor_sync)
#undef EACH
#define EACH(name) use(name(i));
    EACH(__ballot) EACH(__any) EACH(__all)
#undef EACH
#define EACH(name) use(name(~0u, i));
    EACH(__ballot_sync) EACH(__any_sync) EACH(__all_sync) EACH(__match_any_sync)
#undef EACH
    use(__activemask());
    use(__lane_id());
#define EACH(name) use(name(~0u, i), name(~0u, 1u * i));
    EACH(__reduce_add_sync) EACH(__reduce_min_sync) EACH(__reduce_max_sync)
#undef EACH
#define EACH(name) use(name(&memory->i, i), name(&memory->wide, 1ull), name(&memory->f, f), name(&memory->d, d));
    EACH(atomicAdd) EACH(atomicAdd_block) EACH(atomicAdd_system)
#undef EACH
#define EACH(name) use(name(&memory->i, i), name(&memory->u, 1u));
    EACH(atomicSub) EACH(atomicSub_block) EACH(atomicSub_system) EACH(atomicExch) EACH(atomicExch_block)
    EACH(atomicExch_system) EACH(atomicMin) EACH(atomicMin_block) EACH(atomicMin_system) EACH(atomicMax)
    EACH(atomicMax_block) EACH(atomicMax_system) EACH(atomicAnd) EACH(atomicAnd_block) EACH(atomicAnd_system)
    EACH(atomicOr) EACH(atomicOr_block) EACH(atomicOr_system) EACH(atomicXor) EACH(atomicXor_block)
    EACH(atomicXor_system)
#undef EACH
#define EACH(name) use(name(&memory->u, 9u));
    EACH(atomicInc) EACH(atomicInc_block) EACH(atomicInc_system) EACH(atomicDec) EACH(atomicDec_block)
    EACH(atomicDec_system)
#undef EACH
#define EACH(name) use(name(&memory->i, i, i), name(&memory->wide, 0ull, 1ull));
    EACH(atomicCAS) EACH(atomicCAS_block) EACH(atomicCAS_system)
#undef EACH
#define EACH(name) name(&memory->f, f);
    EACH(unsafeAtomicAdd) EACH(safeAtomicAdd) EACH(atomicAddNoRet)
#undef EACH
#define EACH(name) name(&memory->i, i, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    EACH(__hip_atomic_fetch_add) EACH(__hip_atomic_exchange) EACH(__hip_atomic_store)
#undef EACH
    use(__hip_atomic_load(&memory->i, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP));
    use(__HIP_MEMORY_SCOPE_WORKGROUP, __HIP_MEMORY_SCOPE_AGENT, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ void standard_library(Memory* memory, int i, float f, double d) {
#define EACH(name) use(name(i));
    EACH(std::int8_t) EACH(std::uint8_t) EACH(std::int16_t) EACH(std::uint16_t) EACH(std::int32_t) EACH(std::uint32_t)
    EACH(std::int64_t) EACH(std::uint64_t) EACH(std::size_t) EACH(std::ptrdiff_t) EACH(std::uintptr_t)
#undef EACH
#define EACH(name) use(name(f), name(d));
    EACH(std::exp) EACH(std::exp2) EACH(std::expm1) EACH(std::log) EACH(std::log2) EACH(std::log10) EACH(std::log1p)
    EACH(std::sqrt) EACH(std::cbrt) EACH(std::fabs) EACH(std::sin) EACH(std::cos) EACH(std::tan) EACH(std::asin)
    EACH(std::acos) EACH(std::atan) EACH(std::sinh) EACH(std::cosh) EACH(std::tanh) EACH(std::erf) EACH(std::erfc)
    EACH(std::floor) EACH(std::ceil) EACH(std::trunc) EACH(std::round) EACH(std::rint) EACH(std::nearbyint)
    EACH(std::abs) EACH(std::isnan) EACH(std::isinf) EACH(std::isfinite) EACH(std::signbit)
#undef EACH
#define EACH(name) use(name(f));
    EACH(std::expf) EACH(std::exp2f) EACH(std::logf) EACH(std::sqrtf) EACH(std::fabsf)
#undef EACH
#define EACH(name) use(name(f, f));
    EACH(std::pow) EACH(std::fmod) EACH(std::copysign) EACH(std::atan2) EACH(std::hypot) EACH(std::fmax) EACH(std::fmin)
    EACH(std::fmaxf) EACH(std::fminf) EACH(std::min) EACH(std::max)
#undef EACH
#define EACH(name) use(name(f, f, f));
    EACH(std::fma) EACH(std::fmaf) EACH(std::clamp)
#undef EACH
#define EACH(name) use(name<int>::value);
    EACH(std::is_integral) EACH(std::is_floating_point) EACH(std::is_arithmetic) EACH(std::is_signed)
    EACH(std::is_unsigned) EACH(std::is_pointer) EACH(std::is_const) EACH(std::is_trivially_copyable)
#undef EACH
#define EACH(name) use(name<int>);
    EACH(std::is_integral_v) EACH(std::is_floating_point_v) EACH(std::is_arithmetic_v) EACH(std::is_signed_v)
    EACH(std::is_unsigned_v) EACH(std::is_pointer_v) EACH(std::is_const_v) EACH(std::is_trivially_copyable_v)
    EACH(std::is_trivially_constructible_v)
#undef EACH
    use(std::is_same<Memory, Memory>::value);
    use(std::is_base_of<Memory, Memory>::value);
    use(std::is_same_v<Memory, Memory>);
    use(std::is_base_of_v<Memory, Memory>);
    use(std::true_type::value);
    use(std::false_type::value);
    use(std::integral_constant<int, 1>::value);
    use(std::bool_constant<true>::value);
#define EACH(name) use(name<int>::type(i));
    EACH(std::remove_const) EACH(std::remove_cv) EACH(std::remove_reference) EACH(std::remove_pointer) EACH(std::decay)
    EACH(std::make_signed) EACH(std::make_unsigned)
#undef EACH
#define EACH(name) (name<int>)(i);
    EACH(std::remove_const_t) EACH(std::remove_cv_t) EACH(std::remove_reference_t) EACH(std::remove_pointer_t)
    EACH(std::decay_t) EACH(std::void_t) EACH(std::make_signed_t) EACH(std::make_unsigned_t)
#undef EACH
    use(std::enable_if<true, int>::type(i));
    use(std::enable_if_t<true, int>(i));
    use(std::conditional<true, int, long>::type(i));
    use(std::conditional_t<true, int, long>(i));
    use(std::move(i));
    use(std::forward<int>(i));
    use(sizeof(std::declval<int>()));
    std::swap(i, memory->i);
    use(std::make_pair(i, f));
    use(std::pair<int, int>{});
    use(std::array<int, 2>{});
    std::memcpy(&i, &f, 4);
    use(std::numeric_limits<float>::lowest(), std::numeric_limits<int64_t>::max());
}

__device__ void groups(Memory* memory, int i, float f, double d) {
    namespace cg = cooperative_groups;
    const cg::grid_group grid = cg::this_grid();
    const cg::thread_block block = cg::this_thread_block();
    const cg::thread_block_tile<16> tile = cg::tiled_partition<16>(block);
    block.sync();
    cg::sync(tile);
    use(grid.block_rank(), grid.num_blocks(), grid.thread_rank(), grid.size(), grid.num_threads());
    use(block.thread_index(), block.group_index(), block.group_dim(), tile.meta_group_rank(), tile.meta_group_size());
    use(tile.shfl(f, 0), tile.shfl_up(f, 1), tile.shfl_down(f, 1), tile.shfl_xor(f, 1), tile.ballot(i), tile.any(i), tile.all(i));
    use(cg::reduce(tile, f, cg::plus<float>()), cg::reduce(tile, f, cg::less<float>()), cg::reduce(tile, f, cg::greater<float>()));
}

__device__ void use_every_name(int one) {
    Memory* memory = &memory_of_thread[blockIdx.x * blockDim.x + threadIdx.x];
    language(memory, one, one, one);
    types(memory, one, one, one);
    mathematics(memory, one, one, one);
    halves(memory, one, one, one);
    threads(memory, one, one, one);
    standard_library(memory, one, one, one);
    groups(memory, one, one, one);
}
