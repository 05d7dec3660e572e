// Comes before a launcher that is compiled for the host. Unlike a kernel, a launcher has the real standard library.
#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <math.h>
#include <sys/types.h>

#define HIPDRIVER_CPU 1
#define HIPDRIVER_INLINE inline
#define __host__
#define __device__
#define __global__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __restrict__

typedef unsigned char uchar;

namespace hipdriver {

template <typename T> using Same = typename std::enable_if<true, T>::type;

template <typename To, typename From> To bit_cast(From from) { return __builtin_bit_cast(To, from); }

namespace standard {
template <typename T> struct numeric_limits;
}

}  // namespace hipdriver

// What both vendors offer to host code beyond the standard library. Templates yield to a file's own versions.
template <typename T, typename U> constexpr auto min(T p, U q) { return q < p ? q : p; }
template <typename T, typename U> constexpr auto max(T p, U q) { return p < q ? q : p; }
template <int = 0> float rsqrtf(float x) { return 1 / sqrtf(x); }
template <int = 0> double rsqrt(double x) { return 1 / sqrt(x); }
template <int = 0> int __float_as_int(float x) { return hipdriver::bit_cast<int>(x); }
template <int = 0> float __int_as_float(int bits) { return hipdriver::bit_cast<float>(bits); }
template <int = 0> uint32_t __float_as_uint(float x) { return hipdriver::bit_cast<uint32_t>(x); }
template <int = 0> float __uint_as_float(uint32_t bits) { return hipdriver::bit_cast<float>(bits); }

#include "hipdriver/cpu/vectors.h"

#include "hipdriver/cpu/narrow.h"
#include "hipdriver/describe.h"

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
typedef float2 hipComplex, hipFloatComplex, cuComplex, cuFloatComplex;
typedef double2 hipDoubleComplex, cuDoubleComplex;

#include "hipdriver/host/launch.h"
#include "hipdriver/host/profiling.h"
#include "hipdriver/host/runtime.h"

#include "hipdriver/host/call.h"
