// dweight and dbias of rmsnorm and layernorm: sums down the columns of [rows, cols], which is one image in NHWC.
#pragma once

#include "channels.h"

// Leaves the GradientSums of each slice of each column. The mean may be null.
template <int N, typename T>
__device__ __forceinline__ void sum_columns(const T* x, const T* dy, const float* mean, const float* rstd, GradientSums<Wide<T>>* parts,
                                            unsigned rows, unsigned cols, unsigned slices) {
    using Real = Wide<T>;
    struct Loaded { Statistics<Real> of_row; WithGradient<T, N> values; };
    PixelWalk<N> walk({1, 1, cols, rows, slices}, true);
    const auto load = [&] {
        const auto of_row = Statistics<Real>::saved(mean, rstd, walk.pixel);
        return Loaded{of_row, WithGradient<T, N>::load(x, dy, walk.next())};
    };
    GradientSums<Real> mine[N] = {};
    in_batches<4>(walk, load, [&](const auto& batch) {
#pragma unroll
        for (const auto& [of_row, values] : batch)
#pragma unroll
            for (int j = 0; j < N; ++j) mine[j].add(Real(values.dy.at[j]), of_row.normalised(Real(values.x.at[j])));
    });
    walk.leave(mine, parts);
}

// A row of the block takes one column. dbias may be null.
template <typename Real, typename G> __device__ void finish_column(const GradientSums<Real>* parts, G* dweight, G* dbias, Size cols, Size slices) {
    const Size col = row_in_grid();
    const GradientSums<Real> sums = combine_parts(parts + min(col, cols - 1) * slices, slices);
    if (col >= cols || threadIdx.x > 0) return;
    dweight[col] = G(sums.weighted);
    if (dbias) dbias[col] = G(sums.plain);
}
