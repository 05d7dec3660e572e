// One thread for each channel. It takes every forward problem, and is here to be obviously right.

// op: bnorm
// types: f32 f64 f16 bf16
// algorithm: training inference
// layout: nchw nhwc
// bind: is_training = algorithm == training, channels_last = layout == nhwc
// grid: cdiv(c, 64)
// block: 64
// align: 1
#include "plain.h"

template <typename T, typename W>
__global__ void bnorm_plain(const T* x, const W* scale, const W* bias, T* y, float* mean, float* rstd, float* running_mean, float* running_var,
                            Size n, Size c, Size spatial, bool is_training, bool channels_last, Wide<T> eps, Wide<T> momentum, bool saved, bool running, bool inplace) {
    using Real = Wide<T>;
    const Size channel = thread_in_grid(), count = n * spatial;
    if (channel >= c) return;
    const auto at = [&](Size i) { return Images{c, spatial, channels_last}.at(i / spatial, channel, i % spatial); };
    const auto value = [&](Size i) { return Real(x[at(i)]); };

    Statistics<Real> statistics;
    if (is_training || !running) {
        const Moments<Real> moments = serial_moments<true, Real>(count, value);
        statistics = moments.statistics(eps);
        if (saved) statistics.save(mean, rstd, channel);
        if (running) moments.update_running(running_mean[channel], running_var[channel], momentum);
    } else {
        statistics = Statistics<Real>::of(running_mean[channel], running_var[channel], eps);
    }
    for (Size i = 0; i < count; ++i) y[at(i)] = T(statistics.normalised(value(i)) * Real(scale[channel]) + Real(bias[channel]));
}
