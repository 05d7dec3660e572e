// What only one vendor has, for the other and for the emulator. Templates yield to a kernel file's own versions.
#pragma once

// Each launch here waits for the one before it to end, so there is nothing more to wait for, or to announce.
template <int = 0> HIPDRIVER_INLINE void cudaGridDependencySynchronize() {}
template <int = 0> HIPDRIVER_INLINE void cudaTriggerProgrammaticLaunchCompletion() {}

#if defined(HIPDRIVER_CPU) || !defined(__HIP_PLATFORM_AMD__)

// HIP's vector types have arithmetic, element by element. CUDA's have none.
#define HIPDRIVER_VECTOR_OPERATOR(Vector, Element, op, ...)                                                      \
    template <int = 0> HIPDRIVER_INLINE Vector operator op(Vector p, Vector q) { return {__VA_ARGS__}; }          \
    template <int = 0> HIPDRIVER_INLINE Vector operator op(Vector p, Element s) { return p op hipdriver::splat(p, s); } \
    template <int = 0> HIPDRIVER_INLINE Vector operator op(Element s, Vector q) { return hipdriver::splat(q, s) op q; } \
    template <int = 0> HIPDRIVER_INLINE Vector& operator op##=(Vector& p, Vector q) { return p = p op q; }        \
    template <int = 0> HIPDRIVER_INLINE Vector& operator op##=(Vector& p, Element s) { return p = p op s; }
#define HIPDRIVER_VECTOR_OPERATORS(op)                                                         \
    HIPDRIVER_VECTOR_OPERATOR(float2, float, op, p.x op q.x, p.y op q.y)                       \
    HIPDRIVER_VECTOR_OPERATOR(double2, double, op, p.x op q.x, p.y op q.y)                     \
    HIPDRIVER_VECTOR_OPERATOR(float4, float, op, p.x op q.x, p.y op q.y, p.z op q.z, p.w op q.w)
namespace hipdriver {
HIPDRIVER_INLINE float2 splat(float2, float s) { return {s, s}; }
HIPDRIVER_INLINE double2 splat(double2, double s) { return {s, s}; }
HIPDRIVER_INLINE float4 splat(float4, float s) { return {s, s, s, s}; }
}  // namespace hipdriver
HIPDRIVER_VECTOR_OPERATORS(+)
HIPDRIVER_VECTOR_OPERATORS(-)
HIPDRIVER_VECTOR_OPERATORS(*)
HIPDRIVER_VECTOR_OPERATORS(/)
#undef HIPDRIVER_VECTOR_OPERATORS
#undef HIPDRIVER_VECTOR_OPERATOR

template <int = 0> HIPDRIVER_INLINE void atomicAddNoRet(float* address, float value) { atomicAdd(address, value); }

template <int = 0> HIPDRIVER_INLINE float amd_mixed_dot(__half2 p, __half2 q, float sum, bool saturate) {
    sum = fmaf(p.y, q.y, fmaf(p.x, q.x, sum));
    return saturate ? __saturatef(sum) : sum;
}

template <int = 0> HIPDRIVER_INLINE int amd_mixed_dot(char4 p, char4 q, int start, bool saturate) {
    const long long sum = 0ll + start + p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w;
    return !saturate ? sum : sum < INT_MIN ? INT_MIN : sum > INT_MAX ? INT_MAX : sum;
}

#endif

#if defined(HIPDRIVER_CPU) || defined(__HIP_PLATFORM_AMD__)

// CUDA's loads and stores with cache hints.
#ifdef HIPDRIVER_CPU
#define HIPDRIVER_MAY_WAIT hipdriver_may_wait()
#else
#define HIPDRIVER_MAY_WAIT
#endif
#define HIPDRIVER_HINTED(load, store)                                                                        \
    template <typename T> HIPDRIVER_INLINE T load(const T* address) { HIPDRIVER_MAY_WAIT; return *address; } \
    template <typename T> HIPDRIVER_INLINE void store(T* address, hipdriver::Same<T> value) { *address = value; }
HIPDRIVER_HINTED(__ldca, __stwb)
HIPDRIVER_HINTED(__ldcg, __stcg)
HIPDRIVER_HINTED(__ldcs, __stcs)
HIPDRIVER_HINTED(__ldcv, __stwt)
#undef HIPDRIVER_HINTED
#undef HIPDRIVER_MAY_WAIT
template <typename T> HIPDRIVER_INLINE T __ldlu(const T* address) { return *address; }

template <int = 0> HIPDRIVER_INLINE int __dp4a(int p, int q, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += int8_t(p >> shift) * int8_t(q >> shift);
    return sum;
}

// Three unsigned arguments make the bytes unsigned too.
template <typename T, std::enable_if_t<std::is_same_v<T, unsigned>, int> = 0> HIPDRIVER_INLINE unsigned __dp4a(T p, T q, T sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += uint8_t(p >> shift) * uint8_t(q >> shift);
    return sum;
}

template <int = 0> HIPDRIVER_INLINE int __dp4a(char4 p, char4 q, int sum) {
    return __dp4a(hipdriver::bit_cast<int>(p), hipdriver::bit_cast<int>(q), sum);
}

#endif
