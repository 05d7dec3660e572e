// A row of threads for each row of x, which is read once if their registers hold it. See rows.h.

// op: rmsnorm
// types: f32 f64 f16 bf16
// requires: cols < 1 << 30
// define: N = min(cols & -cols, 16 / itemsize), PACKS = cols / N, SHARE = max(32 / (N * itemsize), 4)
// define: WANTED = max(cdiv(PACKS, SHARE), min(PACKS, 8))
// define: THREADS = WANTED <= wave ? 1 << clog2(WANTED) : min(cdiv(WANTED, wave) * wave, 1024), ROWS = max(128 / THREADS, 1)
// grid: cdiv(rows, ROWS)
// block: THREADS, ROWS
#include "rows.h"

template <typename T, typename W, int N, int SHARE>
__global__ void __launch_bounds__(1024)
rmsnorm_rows(const T* x, const W* __restrict__ weight, T* __restrict__ residual, T* y, float* __restrict__ rstd,
             Size rows, int cols, Wide<T> eps, bool affine, bool with_residual, bool inplace) {
    const auto weights = [=](int col) { return Affine<W, N>{pack_or<N>(weight, col, 1), {}}; };
    normalise_rows<false, N, SHARE, T>(x, residual, y, residual, nullptr, rstd, rows, cols, eps, weights);
}
