// Inference in either layout. Each thread stays with its own channels, so it reads their parameters once. See walks.h.

// op: bnorm
// types: f32 f64 f16 bf16
// algorithm: inference
// layout: nchw nhwc
// requires: n * spatial < 1 << 30 and n * c < 1 << 30
// define: CHANNELS_LAST = layout == nhwc or spatial == 1, INNER = CHANNELS_LAST ? c : spatial, N = min(max(INNER & -INNER, 1), 16 / itemsize)
// define: PIXELS = n * spatial, PACKS = (CHANNELS_LAST ? c : PIXELS) / N
// define: ACROSS = CHANNELS_LAST ? min(1 << clog2(PACKS), 128 / (N * itemsize)) : min(1 << clog2(cdiv(PACKS, 8)), 256), DOWN = 256 / ACROSS
// define: STRIPS = cdiv(PACKS, ACROSS)
// bind: slices = CHANNELS_LAST ? max(min(PIXELS / (8 * DOWN), 3 * processors / max(STRIPS, 1)), 1) : cdiv(PACKS, 16 * 256)
// grid: CHANNELS_LAST ? STRIPS * slices : cdiv(c * slices, DOWN)
// block: ACROSS, DOWN
#include "channels.h"

template <typename T, typename W, bool CHANNELS_LAST, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
bnorm_inference(const T* x, const W* __restrict__ scale, const W* __restrict__ bias, const float* __restrict__ running_mean,
                const float* __restrict__ running_var, T* y, unsigned n, unsigned c, unsigned spatial, unsigned slices, Wide<T> eps, bool inplace) {
    using Real = Wide<T>;
    map_channels<WalkOf<CHANNELS_LAST, N>>({1, n, c, spatial, slices}, x, y, [=](unsigned, unsigned channel) {
        const auto statistics = Statistics<Real>::of(running_mean[channel], running_var[channel], eps);
        return Mapping<Real>::of(statistics, Real(scale[channel]), Real(bias[channel]));
    });
}
