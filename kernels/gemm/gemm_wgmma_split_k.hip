// gemm_wgmma for a very long k and few tiles: any number of blocks share each tile's sum, and meet in the workspace.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, HEIGHT = m <= 64 ? 64 : 128
// define: WIDTH = 64, TILES = batch * cdiv(m, HEIGHT) * cdiv(n, WIDTH)
// requires: arch == sm_90
// requires: k >= 2048 and (m <= 64 ? 2 : 3) * TILES <= processors and alpha != 0
// requires: lda % 8 == 0 and ldb % 8 == 0 and stride_a % 8 == 0 and stride_b % 8 == 0
// define: SPAN = max(cdiv(cdiv(k, 64), processors / max(TILES, 1)), 4)
// bind: span = SPAN, parts = cdiv(k, 64 * SPAN)
// tensor-map: map_a = a, 64, A_ALONG_K ? min(m, 64) : 64
// tensor-map: map_b = b, 64, 64
// workspace: parts * batch * m * n * 4
// launch: multiply_parts
// grid: TILES * parts
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
// launch: sum_parts
// grid: cdiv(batch * m * n, 256)
// block: 256
#include "sum_parts.h"
#include "warpgroup_tile.h"

template <typename T, bool A_ALONG_K, bool B_ALONG_K, int HEIGHT, int WIDTH>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1)
multiply_parts(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b, float* workspace,
               int m, int n, int k, int batch, int parts, int span) {
    using Tile = WarpgroupTile<T, A_ALONG_K, B_ALONG_K, HEIGHT, WIDTH, false>;
    Tile::run(map_a, map_b, m, n, k, batch, parts, span, [&](const typename Tile::Sums& sums, TilePlace place, int part) __attribute__((always_inline)) {
        Tile::store(part_output(workspace, part * batch + place.z, m, n), sums, place);
    });
}
