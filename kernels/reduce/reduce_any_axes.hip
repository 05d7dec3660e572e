// Reduces axes that are not adjacent. A block takes 16 results, with 16 threads for each, and the `splits` blocks along y
// take turns with them. Neighbouring threads go along whichever kind of axis is the last.

// op: reduce
// types: f32 f64 f16 bf16 f16->f32 bf16->f32
// algorithm: sum prod min max amax mean norm1 norm2
// requires: outer * length * inner <= 1 << 30
// define: INDEXED = with_index, TILES = cdiv(outer * inner, 16)
// define: SPLITS = max(min(length / 256, 16 * processors / max(TILES, 1)), 1), LANES = min(1 << clog2(SPLITS), 256)
// bind: results = outer * inner, splits = SPLITS
// workspace: SPLITS > 1 ? results * SPLITS * 16 : 0
// launch: reduce_any_axes
// grid: TILES, SPLITS
// block: 256
// launch: reduce_parts
// grid: SPLITS > 1 ? cdiv(results, 256 / LANES) : 0
// block: LANES, 256 / LANES
#include "geometry.h"
#include "part.h"

template <typename T, typename Out, int ALGORITHM, bool INDEXED>
__global__ void __launch_bounds__(256)
reduce_any_axes(const T* __restrict__ x, Out* __restrict__ y, int* __restrict__ index, const Geometry* __restrict__ geometry, void* workspace,
                Size results, int length, int splits, Wide<T> alpha, Wide<T> beta) {
    using Total = Part<Wide<T>, ALGORITHM, INDEXED>;
    constexpr int SIDE = 16;
    const Results<Out, Wide<T>, ALGORITHM, INDEXED> to{y, index, static_cast<Total*>(workspace), splits, length, alpha, beta};
    const Axes& reduced = geometry->reduced;
    const bool is_last_reduced = reduced.strides[3] == 1;
    const int slot = is_last_reduced ? threadIdx.x / SIDE : threadIdx.x % SIDE, lane = is_last_reduced ? threadIdx.x % SIDE : threadIdx.x / SIDE;
    const unsigned result = blockIdx.x * SIDE + slot;

    Total total = Total::empty();
    if (result < results) {
        x += geometry->kept.offset(result);
#pragma unroll 4
        for (int at = blockIdx.y * SIDE + lane; at < length; at += splits * SIDE) total.take(x[reduced.offset(unsigned(at))], at);
    }

    __shared__ Total totals[SIDE][SIDE + 1];
    totals[slot][lane] = total;
    __syncthreads();
    if (lane > 0 || result >= results) return;
    for (int other = 1; other < SIDE; ++other) total = Total::combine(total, totals[slot][other]);
    to.store_part(result, blockIdx.y, total);
}
