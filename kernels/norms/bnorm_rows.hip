// Training in NCHW, in one launch, where a block's registers hold a channel. It is then a row of rows.h.
// Compilers keep bf16 unpacked, so a thread holds fewer of its packs.

// op: bnorm
// types: f32 f64 f16 bf16
// define: N = min(spatial & -spatial, 16 / itemsize), PACKS = n * spatial / N
// define: SHARE = N * itemsize <= 4 or (PACKS > 1024 and dtype != bf16) ? 8 : 4
// requires: spatial > 1 and PACKS <= SHARE * 1024
// define: WANTED = max(cdiv(PACKS, SHARE), min(PACKS, 8))
// define: THREADS = WANTED <= wave ? 1 << clog2(WANTED) : min(cdiv(WANTED, wave) * wave, 1024), ROWS = max(128 / THREADS, 1)
// grid: cdiv(c, ROWS)
// block: THREADS, ROWS
#include "rows.h"

template <typename T, typename W, int N, int SHARE>
__global__ void __launch_bounds__(1024)
bnorm_rows(const T* x, const W* __restrict__ scale, const W* __restrict__ bias, T* y, float* mean, float* rstd, float* running_mean, float* running_var,
           unsigned n, unsigned c, unsigned spatial, Wide<T> eps, Wide<T> momentum, bool saved, bool running, bool inplace) {
    using Real = Wide<T>;
    struct Loaded { Pack<T, N> x; };
    const unsigned channel = row_in_grid();
    const auto load = [=](int col) { return Loaded{load_whole<N>(x + in_channel(channel, col, c, spatial))}; };
    const RowShare<N, SHARE, decltype(load)> share(channel < c ? n * spatial : 0, load);
    const Moments<Real> moments = share.template moments<true, Real>();
    if (channel >= c) return;

    const Statistics<Real> statistics = moments.statistics(eps);
    const auto mapping = Mapping<Real>::of(statistics, Real(scale[channel]), Real(bias[channel]));
    share.sweep([&](int col, const Loaded& loaded) {
        store_each<N>(y + in_channel(channel, col, c, spatial), [&](int j) { return mapping(Real(loaded.x.at[j])); });
    });
    if (saved && threadIdx.x == 0) statistics.save(mean, rstd, channel);
    if (running && threadIdx.x == 0) moments.update_running(running_mean[channel], running_var[channel], momentum);
}
