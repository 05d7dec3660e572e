// dx by rows (rows.h), and then dweight by columns, in slices (columns.h). No atomics: the same input gives the same bits.

// op: rmsnorm
// types: f32 f64 f16 bf16
// requires: cols < 1 << 30 and rows < 1 << 30
// define: N = min(cols & -cols, 16 / itemsize), PACKS = cols / N, SHARE = N * itemsize <= 4 ? 4 : 2
// define: WANTED = max(cdiv(PACKS, SHARE), min(PACKS, 8))
// define: THREADS = WANTED <= wave ? 1 << clog2(WANTED) : min(cdiv(WANTED, wave) * wave, 512), ROWS = max(128 / THREADS, 1)
// define: ACROSS = min(1 << clog2(PACKS), 128 / (N * itemsize)), DOWN = 256 / ACROSS, STRIPS = cdiv(PACKS, ACROSS)
// bind: slices = max(min(rows / (8 * DOWN), 3 * processors / STRIPS), 1)
// workspace: cols * slices * 2 * max(itemsize, 4)
// launch: input_gradient
// grid: cdiv(rows, ROWS)
// block: THREADS, ROWS
// launch: sum_slices
// grid: affine ? STRIPS * slices : 0
// block: ACROSS, DOWN
// launch: parameter_gradients
// grid: affine ? cdiv(cols, 32) : 0
// block: 8, 32
#include "columns.h"
#include "rows.h"

template <typename T, typename W, int N, int SHARE>
__global__ void __launch_bounds__(512)
input_gradient(const T* __restrict__ x, const T* __restrict__ dy, const W* __restrict__ weight, const float* __restrict__ rstd,
               T* __restrict__ dx, Size rows, int cols, bool affine) {
    input_gradient_of_rows<false, N, SHARE>(x, dy, weight, nullptr, rstd, dx, rows, cols);
}

template <typename T, int N>
__global__ void __launch_bounds__(WALK_THREADS, 3)
sum_slices(const T* __restrict__ x, const T* __restrict__ dy, const float* __restrict__ rstd, GradientSums<Wide<T>>* __restrict__ workspace,
           unsigned rows, unsigned cols, unsigned slices) {
    sum_columns<N>(x, dy, nullptr, rstd, workspace, rows, cols, slices);
}

template <typename G> __global__ void parameter_gradients(const GradientSums<Wide<G>>* workspace, G* dweight, Size cols, Size slices) {
    finish_column<Wide<G>, G>(workspace, dweight, nullptr, cols, slices);
}
