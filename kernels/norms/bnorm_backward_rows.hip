// The gradients in NCHW, in one launch, where a block's registers hold a channel. It is then a row of rows.h.
// Compilers keep bf16 unpacked, so a thread holds fewer of its packs.

// op: bnorm
// types: f32 f64 f16 bf16
// define: N = min(spatial & -spatial, 16 / itemsize), PACKS = n * spatial / N
// define: SHARE = N * itemsize <= 4 or (PACKS > 1024 and dtype != bf16) ? 8 : 4
// requires: spatial > 1 and PACKS <= SHARE * 512
// define: WANTED = max(cdiv(PACKS, SHARE), min(PACKS, 8))
// define: THREADS = WANTED <= wave ? 1 << clog2(WANTED) : min(cdiv(WANTED, wave) * wave, 512), ROWS = max(128 / THREADS, 1)
// grid: cdiv(c, ROWS)
// block: THREADS, ROWS
#include "rows.h"

template <typename T, typename W, typename G, int N, int SHARE>
__global__ void __launch_bounds__(512)
bnorm_backward_rows(const T* __restrict__ x, const T* __restrict__ dy, const W* __restrict__ scale, const float* mean, const float* rstd,
                    T* __restrict__ dx, G* dscale, G* dbias, unsigned n, unsigned c, unsigned spatial, Wide<T> eps, bool saved) {
    using Real = Wide<T>;
    struct Loaded {
        Pack<T, N> x, dy;
        __device__ Real gradient(int j) const { return Real(dy.at[j]); }
    };
    const unsigned channel = row_in_grid();
    const auto load = [=](int col) {
        const Size at = in_channel(channel, col, c, spatial);
        return Loaded{load_whole<N>(x + at), load_whole<N>(dy + at)};
    };
    const RowShare<N, SHARE, decltype(load)> share(channel < c ? n * spatial : 0, load);
    const auto statistics = saved ? Statistics<Real>::saved(mean, rstd, min(channel, c - 1)) : share.template moments<true, Real>().statistics(eps);
    const GradientSums<Real> sums = share.gradient_sums(statistics);
    if (channel >= c) return;

    const auto mapping = GradientMapping<Real>::of(statistics, sums.means(n * spatial), Real(scale[channel]));
    share.sweep([&](int col, const Loaded& loaded) {
        store_each<N>(dx + in_channel(channel, col, c, spatial), [&](int j) { return mapping(Real(loaded.x.at[j]), loaded.gradient(j)); });
    });
    if (threadIdx.x > 0) return;
    dscale[channel] = G(sums.weighted);
    dbias[channel] = G(sums.plain);
}
