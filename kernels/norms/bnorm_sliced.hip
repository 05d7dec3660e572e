// Training in either layout: the moments of slices of each channel, then of the whole channel, and then y. See walks.h.
// Inference without running statistics is the same work.

// op: bnorm
// types: f32 f64 f16 bf16
// algorithm: training inference
// requires: algorithm == training or not running
// layout: nchw nhwc
// requires: n * spatial < 1 << 30 and n * c < 1 << 30
// define: CHANNELS_LAST = layout == nhwc or spatial == 1, INNER = CHANNELS_LAST ? c : spatial, N = min(max(INNER & -INNER, 1), 16 / itemsize)
// define: PIXELS = n * spatial, PACKS = (CHANNELS_LAST ? c : PIXELS) / N
// define: ACROSS = CHANNELS_LAST ? min(1 << clog2(PACKS), 128 / (N * itemsize)) : min(1 << clog2(cdiv(PACKS, 8)), 256), DOWN = 256 / ACROSS
// define: STRIPS = cdiv(PACKS, ACROSS)
// bind: slices = CHANNELS_LAST ? max(min(PIXELS / (8 * DOWN), 3 * processors / max(STRIPS, 1)), 1) : cdiv(PACKS, 16 * 256)
// workspace: c * (slices + 1) * 3 * max(itemsize, 4)
// bind: parts = workspace + c * 3 * max(itemsize, 4), mappings = workspace
// grid: CHANNELS_LAST ? STRIPS * slices : cdiv(c * slices, DOWN)
// block: ACROSS, DOWN
// launch: sum_slices
// launch: finish_channels
// grid: cdiv(c, 4)
// block: 32, 4
// launch: normalise
#include "channels.h"

template <typename T, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
sum_slices(const T* __restrict__ x, Moments<Wide<T>>* __restrict__ parts, unsigned n, unsigned c, unsigned spatial, unsigned slices) {
    sum_moments<WalkOf<CHANNELS_LAST, N>>({1, n, c, spatial, slices}, x, parts);
}

template <typename W>
__global__ void finish_channels(const Moments<Wide<W>>* parts, const W* scale, const W* bias, Mapping<Wide<W>>* mappings, float* mean, float* rstd,
                                float* running_mean, float* running_var, Size c, Size slices, Wide<W> eps, Wide<W> momentum, bool saved, bool running) {
    using Real = Wide<W>;
    const Size channel = row_in_grid();
    const Moments<Real> moments = combine_parts(parts + min(channel, c - 1) * slices, slices);
    if (channel >= c || threadIdx.x > 0) return;
    const Statistics<Real> statistics = moments.statistics(eps);
    mappings[channel] = Mapping<Real>::of(statistics, Real(scale[channel]), Real(bias[channel]));
    if (saved) statistics.save(mean, rstd, channel);
    if (running) moments.update_running(running_mean[channel], running_var[channel], momentum);
}

template <typename T, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
normalise(const T* x, const Mapping<Wide<T>>* __restrict__ mappings, T* y,
          unsigned n, unsigned c, unsigned spatial, unsigned slices, bool inplace) {
    map_channels<WalkOf<CHANNELS_LAST, N>>({1, n, c, spatial, slices}, x, y, [=](unsigned, unsigned channel) { return mappings[channel]; });
}
