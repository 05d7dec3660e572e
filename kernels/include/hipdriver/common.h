// The part of the subset that is written once, on top of what each back end provides.
#pragma once

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

// These go into std itself. Behind a using-directive, any overload that std has would hide them, as hiprtc's
// std::isnan(hip_bfloat16) does.
namespace std {
using ::abs, ::acos, ::asin, ::atan, ::atan2, ::cbrt, ::ceil, ::copysign, ::cos, ::cosh, ::erf, ::erfc, ::exp, ::exp2,
    ::exp2f, ::expf, ::expm1, ::fabs, ::fabsf, ::floor, ::fma, ::fmaf, ::fmax, ::fmaxf, ::fmin, ::fminf, ::fmod,
    ::hypot, ::isfinite, ::isinf, ::isnan, ::log, ::log10, ::log1p, ::log2, ::logf, ::max, ::memcpy, ::min, ::nearbyint,
    ::pow, ::rint, ::round, ::signbit, ::sin, ::sinh, ::sqrt, ::sqrtf, ::tan, ::tanh, ::trunc;
}  // namespace std

// The functions below are templates so that a kernel file's own versions take precedence.

#define HIPDRIVER_COMPLEX(Complex, Real, Pair, make, f, prefix)                                                      \
    typedef Pair Complex;                                                                                            \
    template <int = 0> HIPDRIVER_INLINE Complex make(Real re, Real im) { return make_##Pair(re, im); }               \
    template <int = 0> HIPDRIVER_INLINE Real prefix##Creal##f(Complex z) { return z.x; }                             \
    template <int = 0> HIPDRIVER_INLINE Real prefix##Cimag##f(Complex z) { return z.y; }                             \
    template <int = 0> HIPDRIVER_INLINE Complex prefix##Conj##f(Complex z) { return make(z.x, -z.y); }               \
    template <int = 0> HIPDRIVER_INLINE Complex prefix##Cadd##f(Complex p, Complex q) { return make(p.x + q.x, p.y + q.y); } \
    template <int = 0> HIPDRIVER_INLINE Complex prefix##Csub##f(Complex p, Complex q) { return make(p.x - q.x, p.y - q.y); } \
    template <int = 0> HIPDRIVER_INLINE Complex prefix##Cmul##f(Complex p, Complex q) {                              \
        return make(p.x * q.x - p.y * q.y, p.x * q.y + p.y * q.x);                                                   \
    }                                                                                                                \
    template <int = 0> HIPDRIVER_INLINE Complex prefix##Cfma##f(Complex p, Complex q, Complex r) {                   \
        return prefix##Cadd##f(prefix##Cmul##f(p, q), r);                                                            \
    }
HIPDRIVER_COMPLEX(hipFloatComplex, float, float2, make_hipFloatComplex, f, hip)
HIPDRIVER_COMPLEX(hipDoubleComplex, double, double2, make_hipDoubleComplex, , hip)
HIPDRIVER_COMPLEX(cuFloatComplex, float, float2, make_cuFloatComplex, f, cu)
HIPDRIVER_COMPLEX(cuDoubleComplex, double, double2, make_cuDoubleComplex, , cu)
#undef HIPDRIVER_COMPLEX
typedef float2 hipComplex;
typedef float2 cuComplex;

template <typename T> HIPDRIVER_INLINE T __ldg(const T* address) { return *address; }

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#ifndef HIP_DYNAMIC_SHARED
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#endif
