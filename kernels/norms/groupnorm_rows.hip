// In NCHW a group is contiguous. If a block's registers hold it, it is read once, as a row of rows.h.
// Compilers keep bf16 unpacked, so a thread holds fewer of its packs.

// op: groupnorm
// types: f32 f64 f16 bf16
// define: N = min(spatial & -spatial, 16 / itemsize), PACKS = c / groups * spatial / N
// define: SHARE = N * itemsize <= 4 or (PACKS > 1024 and dtype != bf16) ? 8 : 4
// requires: PACKS <= SHARE * 1024
// define: WANTED = max(cdiv(PACKS, SHARE), min(PACKS, 8))
// define: THREADS = WANTED <= wave ? 1 << clog2(WANTED) : min(cdiv(WANTED, wave) * wave, 1024), ROWS = max(128 / THREADS, 1)
// grid: cdiv(n * groups, ROWS)
// block: THREADS, ROWS
#include "rows.h"

template <typename T, typename W, int N, int SHARE>
__global__ void __launch_bounds__(1024)
groupnorm_rows(const T* x, const W* __restrict__ weight, const W* __restrict__ bias, T* y, float* __restrict__ mean,
               float* __restrict__ rstd, Size n, unsigned c, unsigned spatial, unsigned groups, Wide<T> eps, bool affine, bool inplace) {
    const unsigned per_group = c / groups, first_channel = row_in_grid() % groups * per_group;
    const auto weights = [=](int col) {
        const unsigned channel = first_channel + col / spatial;
        return Affine<W, N>{repeated<N>(element_or(weight, channel, W(1.0f))), repeated<N>(element_or(bias, channel, W(0.0f)))};
    };
    normalise_rows<true, N, SHARE, T>(x, nullptr, y, nullptr, mean, rstd, n * groups, per_group * spatial, eps, weights);
}
