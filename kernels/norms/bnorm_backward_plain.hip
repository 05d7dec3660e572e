// One thread for each channel. It takes every backward problem, and is here to be obviously right.

// op: bnorm
// types: f32 f64 f16 bf16
// layout: nchw nhwc
// bind: channels_last = layout == nhwc
// grid: cdiv(c, 64)
// block: 64
// align: 1
#include "plain.h"

template <typename T, typename W, typename G>
__global__ void bnorm_backward_plain(const T* x, const T* dy, const W* scale, const float* mean, const float* rstd, T* dx, G* dscale, G* dbias,
                                     Size n, Size c, Size spatial, bool channels_last, Wide<T> eps, bool saved) {
    using Real = Wide<T>;
    const Size channel = thread_in_grid(), count = n * spatial;
    if (channel >= c) return;
    const auto at = [&](Size i) { return Images{c, spatial, channels_last}.at(i / spatial, channel, i % spatial); };
    const auto value = [&](Size i) { return Real(x[at(i)]); };
    const Statistics<Real> statistics =
        saved ? Statistics<Real>::saved(mean, rstd, channel) : serial_moments<true, Real>(count, value).statistics(eps);

    GradientSums<Real> sums{};
    for (Size i = 0; i < count; ++i) sums.add(Real(dy[at(i)]), statistics.normalised(value(i)));
    dscale[channel] = G(sums.weighted);
    dbias[channel] = G(sums.plain);

    const auto mapping = GradientMapping<Real>::of(statistics, sums.means(count), Real(scale[channel]));
    for (Size i = 0; i < count; ++i) dx[at(i)] = T(mapping(value(i), Real(dy[at(i)])));
}
