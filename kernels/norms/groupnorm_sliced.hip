// Groups of any size in either layout: the moments of slices of each channel, then of each group, and then y. See walks.h.

// op: groupnorm
// types: f32 f64 f16 bf16
// layout: nchw nhwc
// requires: n * spatial < 1 << 30 and n * c < 1 << 30
// define: CHANNELS_LAST = layout == nhwc or spatial == 1, INNER = CHANNELS_LAST ? c : spatial, N = min(max(INNER & -INNER, 1), 16 / itemsize)
// define: PIXELS = spatial, PACKS = (CHANNELS_LAST ? c : PIXELS) / N
// define: ACROSS = CHANNELS_LAST ? min(1 << clog2(PACKS), 128 / (N * itemsize)) : min(1 << clog2(cdiv(PACKS, 8)), 256), DOWN = 256 / ACROSS
// define: STRIPS = n * cdiv(PACKS, ACROSS)
// bind: slices = CHANNELS_LAST ? max(min(PIXELS / (8 * DOWN), 3 * processors / max(STRIPS, 1)), 1) : cdiv(PACKS, 16 * 256)
// workspace: (n * c * slices * 3 + n * groups * 2) * max(itemsize, 4)
// bind: parts = workspace + n * groups * 2 * max(itemsize, 4), of_group = workspace
// grid: CHANNELS_LAST ? STRIPS * slices : cdiv(n * c * slices, DOWN)
// block: ACROSS, DOWN
// launch: sum_slices
// launch: finish_groups
// grid: cdiv(n * groups, 4)
// block: 32, 4
// launch: normalise
#include "channels.h"

template <typename T, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
sum_slices(const T* __restrict__ x, Moments<Wide<T>>* __restrict__ parts, unsigned n, unsigned c, unsigned spatial, unsigned slices) {
    sum_moments<WalkOf<CHANNELS_LAST, N>>({n, 1, c, spatial, slices}, x, parts);
}

template <typename Real>
__global__ void finish_groups(const Moments<Real>* parts, Statistics<Real>* of_group, float* mean, float* rstd,
                              Size n, Size c, Size groups, Size slices, Real eps) {
    const Size group = row_in_grid(), count = c / groups * slices;
    const Statistics<Real> statistics = combine_parts(parts + min(group, n * groups - 1) * count, count).statistics(eps);
    if (group >= n * groups || threadIdx.x > 0) return;
    of_group[group] = statistics;
    statistics.save(mean, rstd, group);
}

template <typename T, typename W, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
normalise(const T* x, const W* __restrict__ weight, const W* __restrict__ bias, const Statistics<Wide<T>>* __restrict__ of_group,
          T* y, unsigned n, unsigned c, unsigned spatial, unsigned groups, unsigned slices, bool affine, bool inplace) {
    using Real = Wide<T>;
    map_channels<WalkOf<CHANNELS_LAST, N>>({n, 1, c, spatial, slices}, x, y, [=](unsigned image, unsigned channel) {
        const Statistics<Real> statistics = of_group[image * groups + channel / (c / groups)];
        return Mapping<Real>::of(statistics, element_or(weight, channel, Real(1)), element_or(bias, channel, Real(0)));
    });
}
