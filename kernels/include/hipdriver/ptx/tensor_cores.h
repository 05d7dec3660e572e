// The arithmetic of Hopper's tensor cores, which is not IEEE's.
//
// One instruction's products are exact. They and the addend are cut off some bits below the largest exponent among
// them, and then added exactly. An f32 result is truncated, and an f16 result is rounded to nearest.
#pragma once

#include "floats.h"

namespace ptx {

template <typename T> constexpr bool IS_FP8 = IS<T, e4m3> || IS<T, e5m2>;
template <typename T> constexpr double LEAST_NORMAL = IS<T, e4m3> ? 0x1p-6 : IS<T, f16> || IS<T, e5m2> ? 0x1p-14 : 0x1p-126;

// The bits that are kept below the largest exponent.
constexpr int KEPT_BITS = 25, KEPT_BITS_OF_FP8 = 13;
constexpr double LEAST_SCALE = 0x1p-133;

// Returns 2 to the power of a value's exponent in T, or 0 for a value that has no part in the alignment.
template <typename T> double scale_of(double value) {
    const double power = from_bits<f64>(bits_of(value) & bits_of(INFINITY));
    return value != 0 && power < INFINITY ? most(power, LEAST_NORMAL<T>) : 0;
}

// sums += a b, in one step.
template <int KEPT, typename Left, typename Right, typename Addend, int M, int N, int K>
void add_aligned_products(double (&__restrict sums)[M][N], const double (&a)[M][K], const double (&b)[K][N]) {
    constexpr int WIDTH = 8;  // Columns at a time, which the host's compiler keeps in vectors.
    double a_scales[M][K], b_scales[K][WIDTH];
    for (int row = 0; row < M; ++row)
        for (int k = 0; k < K; ++k) a_scales[row][k] = scale_of<Left>(a[row][k]);
    for (int left = 0; left < N; left += WIDTH) {
        for (int k = 0; k < K; ++k)
            for (int at = 0; at < WIDTH; ++at) b_scales[k][at] = scale_of<Right>(b[k][left + at]);
        for (int row = 0; row < M; ++row) {
            double largest[WIDTH], per_unit[WIDTH], units[WIDTH];
            for (int at = 0; at < WIDTH; ++at) largest[at] = most(scale_of<Addend>(sums[row][left + at]), LEAST_SCALE);
            for (int k = 0; k < K; ++k)
#pragma GCC unroll 8
                for (int at = 0; at < WIDTH; ++at) largest[at] = most(largest[at], a_scales[row][k] * b_scales[k][at]);
            for (int at = 0; at < WIDTH; ++at) {
                per_unit[at] = (1 << KEPT) / largest[at];
                units[at] = __builtin_trunc(sums[row][left + at] * per_unit[at]) + 0.0;
            }
            for (int k = 0; k < K; ++k)
#pragma GCC unroll 8
                for (int at = 0; at < WIDTH; ++at) units[at] += __builtin_trunc(a[row][k] * b[k][left + at] * per_unit[at]);
            for (int at = 0; at < WIDTH; ++at) sums[row][left + at] = units[at] * largest[at] / (1 << KEPT);
        }
    }
}

// sums += a b. Integers are exact, and f64 takes one fused step after another.
template <int KEPT, typename Left, typename Right, typename Addend, int M, int N, int K>
void add_products(double (&__restrict sums)[M][N], const double (&a)[M][K], const double (&b)[K][N]) {
    if constexpr (IS_INTEGER<Left> || IS<Left, f64>) {
        for (int row = 0; row < M; ++row)
            for (int k = 0; k < K; ++k)
                for (int column = 0; column < N; ++column) sums[row][column] = __builtin_fma(a[row][k], b[k][column], sums[row][column]);
    } else {
        add_aligned_products<KEPT, Left, Right, Addend>(sums, a, b);
    }
}

// Returns the bits of a finished sum, which has at most KEPT of them after its first.
template <int KEPT, typename T> u64 bits_of_sum(double sum, bool saturates) {
    if constexpr (IS_INTEGER<T>) return u32(saturates ? saturate<T>(s64(sum)) : s64(sum));
    else if constexpr (!IS<T, f32>) return bits_of(rounded<T>(sum));
    else if (__builtin_fabs(sum) < LEAST_NORMAL<f32>) return bits_of(rounded<f32>(sum, RZ));
    else return bits_of(rounded<f32>(from_bits<f64>(bits_of(sum) & ~low_bits(52 - least(KEPT, 23)))));
}

// sums += a b in two steps, which take RUN of the depths in turn.
template <int RUN, typename Factor, typename Sum, int M, int N, int K>
void add_in_two_steps(double (&sums)[M][N], const double (&a)[M][K], const double (&b)[K][N]) {
    for (int step = 0; step < 2; ++step) {
        double left[M][K / 2], right[K / 2][N];
        for (int k = 0; k < K / 2; ++k) {
            const int depth = (k / RUN * 2 + step) * RUN + k % RUN;
            for (int row = 0; row < M; ++row) left[row][k] = a[row][depth];
            for (int column = 0; column < N; ++column) right[k][column] = b[depth][column];
        }
        add_aligned_products<KEPT_BITS, Factor, Factor, Sum>(sums, left, right);
        for (auto& row : sums)
            for (double& sum : row) sum = value_of(from_bits<Sum>(bits_of_sum<KEPT_BITS, Sum>(sum, false)));
    }
}

// Hopper has no mma for fp8. It multiplies them as f16, and adds the product to the sums afterwards.
template <typename Sum, int M, int N, int K> void add_fp8_products(double (&sums)[M][N], const double (&a)[M][K], const double (&b)[K][N]) {
    double product[M][N] = {};
    add_in_two_steps<2, f16, Sum>(product, a, b);
    for (int row = 0; row < M; ++row)
        for (int column = 0; column < N; ++column) sums[row][column] = value_of(rounded<Sum>(sums[row][column] + product[row][column]));
}

}  // namespace ptx
