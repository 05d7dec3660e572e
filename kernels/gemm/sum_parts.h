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

template <typename Out>
__global__ void sum_parts(const Wide<Out>* workspace, const Out* c, Out* d, Size m, Size n, Size batch, int parts,
                          Size ldc, Size ldd, Size stride_c, Size stride_d, Wide<Out> alpha, Wide<Out> beta) {
    const Size id = thread_in_grid(), count = batch * m * n;
    if (id >= count) return;
    Wide<Out> sum = workspace[id];
#pragma unroll 8
    for (int part = 1; part < parts; ++part) sum = sum + workspace[part * count + id];
    const Size col = id % n, row = id / n % m, z = id / n / m;
    d[z * stride_d + row * ldd + col] = blend(sum, alpha, beta, c + z * stride_c + row * ldc + col);
}
