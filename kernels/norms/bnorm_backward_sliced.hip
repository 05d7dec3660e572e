// The gradients in either layout: the sums of slices of each channel, then of the whole channel, and then dx. See walks.h.
// Where the statistics were not saved, two launches before those work them out.

// op: bnorm
// types: f32 f64 f16 bf16
// layout: nchw nhwc
// requires: n * spatial < 1 << 30 and n * c < 1 << 30
// define: CHANNELS_LAST = layout == nhwc or spatial == 1, INNER = CHANNELS_LAST ? c : spatial, N = min(max(INNER & -INNER, 1), 16 / itemsize)
// define: PIXELS = n * spatial, PACKS = (CHANNELS_LAST ? c : PIXELS) / N
// define: ACROSS = CHANNELS_LAST ? min(1 << clog2(PACKS), 128 / (N * itemsize)) : min(1 << clog2(cdiv(PACKS, 8)), 256), DOWN = 256 / ACROSS
// define: STRIPS = cdiv(PACKS, ACROSS)
// bind: slices = CHANNELS_LAST ? max(min(PIXELS / (8 * DOWN), 3 * processors / max(STRIPS, 1)), 1) : cdiv(PACKS, 16 * 256)
// workspace: c * (5 + 3 * slices) * max(itemsize, 4)
// bind: parts = workspace + c * 5 * max(itemsize, 4), mappings = workspace
// grid: CHANNELS_LAST ? STRIPS * slices : cdiv(c * slices, DOWN)
// block: ACROSS, DOWN
// launch: sum_moments_of_slices
// repeat: saved ? 0 : 1
// launch: finish_statistics
// repeat: saved ? 0 : 1
// grid: cdiv(c, 4)
// block: 32, 4
// launch: sum_slices
// launch: finish_channels
// grid: cdiv(c, 4)
// block: 32, 4
// launch: input_gradient
#include "channels.h"

template <typename T, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
sum_moments_of_slices(const T* __restrict__ x, Moments<Wide<T>>* __restrict__ parts, unsigned n, unsigned c, unsigned spatial, unsigned slices) {
    sum_moments<WalkOf<CHANNELS_LAST, N>>({1, n, c, spatial, slices}, x, parts);
}

template <typename Real> __global__ void finish_statistics(const Moments<Real>* parts, GradientMapping<Real>* mappings, Size c, Size slices, Real eps) {
    const Size channel = row_in_grid();
    const Moments<Real> moments = combine_parts(parts + min(channel, c - 1) * slices, slices);
    if (channel < c && threadIdx.x == 0) mappings[channel].statistics = moments.statistics(eps);
}

template <typename T, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
sum_slices(const T* __restrict__ x, const T* __restrict__ dy, const float* mean, const float* rstd, const GradientMapping<Wide<T>>* mappings,
           GradientSums<Wide<T>>* parts, unsigned n, unsigned c, unsigned spatial, unsigned slices, bool saved) {
    sum_gradients<WalkOf<CHANNELS_LAST, N>>({1, n, c, spatial, slices}, x, dy, parts, [=](unsigned channel) {
        return saved ? Statistics<Wide<T>>::saved(mean, rstd, channel) : mappings[channel].statistics;
    });
}

template <typename W, typename G>
__global__ void finish_channels(const GradientSums<Wide<W>>* parts, const W* scale, const float* mean, const float* rstd, GradientMapping<Wide<W>>* mappings,
                                G* dscale, G* dbias, Size n, Size c, Size spatial, Size slices, bool saved) {
    using Real = Wide<W>;
    const Size channel = row_in_grid();
    const GradientSums<Real> sums = combine_parts(parts + min(channel, c - 1) * slices, slices);
    if (channel >= c || threadIdx.x > 0) return;
    const Statistics<Real> statistics = saved ? Statistics<Real>::saved(mean, rstd, channel) : mappings[channel].statistics;
    mappings[channel] = GradientMapping<Real>::of(statistics, sums.means(n * spatial), Real(scale[channel]));
    dscale[channel] = G(sums.weighted);
    dbias[channel] = G(sums.plain);
}

template <typename T, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
input_gradient(const T* __restrict__ x, const T* __restrict__ dy, const GradientMapping<Wide<T>>* __restrict__ mappings, T* __restrict__ dx,
               unsigned n, unsigned c, unsigned spatial, unsigned slices) {
    map_gradients<WalkOf<CHANNELS_LAST, N>>({1, n, c, spatial, slices}, x, dy, dx, mappings);
}
