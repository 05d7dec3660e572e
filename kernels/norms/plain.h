// The plain kernels' arithmetic: one thread goes through a whole group of values, once for each sum.
#pragma once

#include "statistics.h"

// Of value(0) to value(count - 1). Unless CENTRED, the mean is taken to be 0.
template <bool CENTRED, typename Real, typename Value> __device__ Moments<Real> serial_moments(Size count, Value value) {
    Real total = 0, squares = 0;
    for (Size i = 0; CENTRED && i < count; ++i) total += value(i);
    const Real mean = total / count;
    for (Size i = 0; i < count; ++i) squares += (value(i) - mean) * (value(i) - mean);
    return {Real(count), mean, squares};
}

// Where the elements of [n, c, spatial] lie.
struct Images {
    Size c, spatial;
    bool channels_last;

    __device__ Size at(Size image, Size channel, Size pixel) const {
        return channels_last ? (image * spatial + pixel) * c + channel : (image * c + channel) * spatial + pixel;
    }
};

// rmsnorm and layernorm of one row of x + addend. Every pointer but x and y may be null, y may be x, and `sum` may be `addend`.
template <bool CENTRED, typename T, typename W>
__device__ void plain_forward(const T* x, const T* addend, const W* weight, const W* bias, T* y, T* sum, float* mean, float* rstd,
                              Size rows, Size cols, Wide<T> eps) {
    using Real = Wide<T>;
    const Size row = thread_in_grid(), first = row * cols;
    if (row >= rows) return;
    const auto value = [&](Size col) { return Real(x[first + col]) + element_or(addend, first + col, Real(0)); };
    const Statistics<Real> statistics = serial_moments<CENTRED, Real>(cols, value).statistics(eps);
    statistics.save(mean, rstd, row);
    for (Size col = 0; col < cols; ++col) {
        const Real total = value(col);
        y[first + col] = T(statistics.normalised(total) * element_or(weight, col, Real(1)) + element_or(bias, col, Real(0)));
        if (sum) sum[first + col] = T(total);
    }
}

// dx of one row. The weight may be null, and without centring so is the mean.
template <bool CENTRED, typename T, typename W>
__device__ void plain_input_gradient(const T* x, const T* dy, const W* weight, const float* mean, const float* rstd, T* dx, Size rows, Size cols) {
    using Real = Wide<T>;
    const Size row = thread_in_grid(), first = row * cols;
    if (row >= rows) return;
    const auto statistics = Statistics<Real>::saved(mean, rstd, row);
    const auto normalised = [&](Size col) { return statistics.normalised(Real(x[first + col])); };
    const auto gradient = [&](Size col) { return Real(dy[first + col]) * element_or(weight, col, Real(1)); };
    GradientSums<Real> sums{};
    for (Size col = 0; col < cols; ++col) sums.add(gradient(col), normalised(col));
    const GradientSums<Real> means = sums.means(cols, CENTRED);
    for (Size col = 0; col < cols; ++col) dx[first + col] = T(statistics.rstd * means.corrected(gradient(col), normalised(col)));
}

// dweight and dbias of one column. The mean and dbias may be null.
template <typename T, typename G>
__device__ void plain_parameter_gradients(const T* x, const T* dy, const float* mean, const float* rstd, G* dweight, G* dbias, Size rows, Size cols) {
    using Real = Wide<T>;
    const Size col = thread_in_grid();
    if (col >= cols) return;
    GradientSums<Real> sums{};
    for (Size row = 0; row < rows; ++row) {
        const Size at = row * cols + col;
        sums.add(Real(dy[at]), Statistics<Real>::saved(mean, rstd, row).normalised(Real(x[at])));
    }
    dweight[col] = G(sums.weighted);
    if (dbias) dbias[col] = G(sums.plain);
}
