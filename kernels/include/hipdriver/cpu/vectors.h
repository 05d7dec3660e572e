// HIP's vector types and dim3, for the host's compiler.
#pragma once

#define HIPDRIVER_VECTORS(name, T)                                                                       \
    struct name##1 { T x; };                                                                             \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                                 \
    struct name##3 { T x, y, z; };                                                                       \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                      \
    HIPDRIVER_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                                 \
    HIPDRIVER_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                         \
    HIPDRIVER_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HIPDRIVER_VECTORS(char, signed char)
HIPDRIVER_VECTORS(uchar, unsigned char)
HIPDRIVER_VECTORS(short, short)
HIPDRIVER_VECTORS(ushort, unsigned short)
HIPDRIVER_VECTORS(int, int)
HIPDRIVER_VECTORS(uint, unsigned)
HIPDRIVER_VECTORS(long, long)
HIPDRIVER_VECTORS(ulong, unsigned long)
HIPDRIVER_VECTORS(longlong, long long)
HIPDRIVER_VECTORS(ulonglong, unsigned long long)
HIPDRIVER_VECTORS(float, float)
HIPDRIVER_VECTORS(double, double)
#undef HIPDRIVER_VECTORS

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
};
