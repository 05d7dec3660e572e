// One thread for each group of each image, in three passes. It takes every problem, and is here to be obviously right.

// op: groupnorm
// types: f32 f64 f16 bf16
// layout: nchw nhwc
// bind: channels_last = layout == nhwc
// grid: cdiv(n * groups, 64)
// block: 64
// align: 1
#include "plain.h"

template <typename T, typename W>
__global__ void groupnorm_plain(const T* x, const W* weight, const W* bias, T* y, float* mean, float* rstd,
                                Size n, Size c, Size spatial, Size groups, bool channels_last, Wide<T> eps, bool affine, bool inplace) {
    using Real = Wide<T>;
    const Size id = thread_in_grid(), image = id / groups, per_group = c / groups, count = per_group * spatial;
    if (image >= n) return;
    const auto channel = [&](Size i) { return id % groups * per_group + i / spatial; };
    const auto at = [&](Size i) { return Images{c, spatial, channels_last}.at(image, channel(i), i % spatial); };
    const auto value = [&](Size i) { return Real(x[at(i)]); };

    const Statistics<Real> statistics = serial_moments<true, Real>(count, value).statistics(eps);
    statistics.save(mean, rstd, id);
    for (Size i = 0; i < count; ++i)
        y[at(i)] = T(statistics.normalised(value(i)) * element_or(weight, channel(i), Real(1)) + element_or(bias, channel(i), Real(0)));
}
