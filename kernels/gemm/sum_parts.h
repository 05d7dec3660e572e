// The last launch of a split-k solution. The parts are added in a fixed order, so every run gives the same bits.
#pragma once

#include "operands.h"

// The workspace is [parts, batch, m, n], in the type that the sums are kept in.
template <typename Sum> __device__ inline Output<Sum, Sum> part_output(Sum* workspace, Size matrix, Size m, Size n) {
    Sum one{};
    if constexpr (IS_COMPLEX<Sum>) one.x = 1;
    else one = 1;
    Sum* part = workspace + matrix * m * n;
    return {part, part, m, n, n, n, one, Sum{}};
}

// A division of 64 bits is a long subroutine, which this short kernel would spend much of its time fetching.
__device__ inline Size quotient(Size top, Size bottom) { return (top | bottom) >> 32 ? top / bottom : unsigned(top) / unsigned(bottom); }

// Returns the sum of one element of each part. The parts are `count` elements apart.
template <typename Sum> __device__ inline Sum sum_of_parts(const Sum* element, Size count, int parts) {
    Sum sum{};
    for (int first = 0; first < parts; first += 16) {
        Sum terms[16];  // All are asked for before the first is needed.
#pragma unroll
        for (int i = 0; i < 16; ++i) terms[i] = first + i < parts ? element[(first + i) * count] : Sum{};
#pragma unroll
        for (int i = 0; i < 16; ++i) sum = sum + terms[i];
    }
    return sum;
}

template <typename Out>
__global__ void sum_parts(const Wide<Out>* workspace, const Out* c, Out* d, Size m, Size n, Size batch, int parts,
                          Size ldc, Size ldd, Size stride_c, Size stride_d, Wide<Out> alpha, Wide<Out> beta) {
    const Size id = thread_in_grid(), count = batch * m * n;
    if (id >= count) return;
    const Wide<Out> sum = sum_of_parts(workspace + id, count, parts);
    const Size line = quotient(id, n), z = quotient(line, m), row = line - z * m, col = id - line * n;
    d[z * stride_d + row * ldd + col] = blend(sum, alpha, beta, c + z * stride_c + row * ldc + col);
}
