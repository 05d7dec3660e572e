// An imitation of the bf16 types that hiprtc has built in from ROCm 7.13 on, for which no header can be installed.
// It has what makes AMD's hard to live beside: the same names, hidden bits, implicit conversions to every number type,
// a pair that is not trivial to copy, and plain functions for some of the names that our headers supply.
#define _HIP_INCLUDE_HIP_AMD_DETAIL_HIP_BF16_H_

typedef struct { unsigned short x; } __hip_bfloat16_raw;

struct __hip_bfloat16 {
    __hip_bfloat16() = default;
    __device__ __hip_bfloat16(__hip_bfloat16_raw raw) : value(__builtin_bit_cast(__bf16, raw.x)) {}
    __device__ operator __hip_bfloat16_raw() const { return {__builtin_bit_cast(unsigned short, value)}; }
#define FROM(T) __device__ __hip_bfloat16(T from) : value(from) {}
    FROM(short) FROM(unsigned short) FROM(int) FROM(unsigned) FROM(float) FROM(double)
#undef FROM
#define TO(T) __device__ operator T() const { return value; }
    TO(bool) TO(char) TO(short) TO(unsigned short) TO(int) TO(unsigned) TO(long) TO(long long) TO(float)
#undef TO

private:
    __bf16 value;
};

struct alignas(4) __hip_bfloat162 {
    __hip_bfloat16 x, y;

    __hip_bfloat162() = default;
    __device__ __hip_bfloat162(const __hip_bfloat16& low, const __hip_bfloat16& high) : x(low), y(high) {}
    __device__ __hip_bfloat162(const __hip_bfloat162& other) : x(other.x), y(other.y) {}
};

#define ARITHMETIC(op)                                                                                                 \
    __device__ inline __hip_bfloat16 operator op(const __hip_bfloat16& p, const __hip_bfloat16& q) { return float(p) op float(q); } \
    __device__ inline __hip_bfloat16& operator op##=(__hip_bfloat16& p, const __hip_bfloat16& q) { return p = p op q; } \
    __device__ inline __hip_bfloat162 operator op(const __hip_bfloat162& p, const __hip_bfloat162& q) { return {p.x op q.x, p.y op q.y}; }
ARITHMETIC(+) ARITHMETIC(-) ARITHMETIC(*) ARITHMETIC(/)
#undef ARITHMETIC
#define COMPARISON(op) __device__ inline bool operator op(const __hip_bfloat16& p, const __hip_bfloat16& q) { return float(p) op float(q); }
COMPARISON(==) COMPARISON(!=) COMPARISON(<) COMPARISON(<=) COMPARISON(>) COMPARISON(>=)
#undef COMPARISON
__device__ inline __hip_bfloat16 operator-(const __hip_bfloat16& p) { return -float(p); }

__device__ static inline float __bfloat162float(__hip_bfloat16 p) { return p; }
__device__ static inline __hip_bfloat16 __float2bfloat16(float x) { return x; }
__device__ static inline __hip_bfloat16 __hadd(const __hip_bfloat16 p, const __hip_bfloat16 q) { return p + q; }
__device__ static inline __hip_bfloat16 __shfl_xor(__hip_bfloat16 p, int bits, int width = warpSize) { return __shfl_xor(float(p), bits, width); }
