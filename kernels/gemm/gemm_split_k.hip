// For a long k and too few tiles to fill the device: several blocks share each tile's sum, and meet in the workspace.

// op: gemm
// types: f32 f64 f16 bf16 c64 c128 i8->i32 f16->f32 bf16->f32
// define: TILES = batch * cdiv(m, 64) * cdiv(n, 64)
// requires: k >= 128 and TILES < 2 * processors
// define: SPAN = 16 * cdiv(k, 16 * min(k / 64, cdiv(4 * processors, max(TILES, 1))))
// bind: span = SPAN, parts = cdiv(k, SPAN)
// workspace: parts * batch * m * n * max(itemsize, 4)
// align: 1
// block: 256
// launch: multiply_parts
// grid: TILES, parts
// launch: sum_parts
// grid: cdiv(batch * m * n, 256)
#include "register_tile.h"
#include "sum_parts.h"

template <typename T>
__global__ void __launch_bounds__(256, 2)
multiply_parts(const T* a, const T* b, Wide<T>* workspace, Size m, Size n, Size k, Size batch, Size span,
               Size lda, Size ldb, Size stride_a, Size stride_b, int trans_a, int trans_b, Wide<T> alpha) {
    const TilePlace place = place_tile(blockIdx.x, m, n, 64, 64);
    const Size first = blockIdx.y * span;
    RegisterTile<T, 64> tile;
    tile.multiply({a + place.z * stride_a, lda, m, trans_a == 0, trans_a == 2},
                  {b + place.z * stride_b, ldb, n, trans_b != 0, trans_b == 2}, place, first, is_zero(alpha) ? 0 : min(first + span, k));
    tile.store(part_output(workspace, blockIdx.y * batch + place.z, m, n), place);
}
