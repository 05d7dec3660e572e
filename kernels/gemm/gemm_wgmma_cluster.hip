// gemm_wgmma for a long k and few tiles: the blocks of a cluster share each tile's sum, and meet in shared memory.
// A cluster lies within one group of multiprocessors, so large ones cannot fill the device. Where the idle ones would
// cost more than a second launch does, this leaves the problem to gemm_wgmma_split_k.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, HEIGHT = m <= 64 ? 64 : 128, TILES = batch * cdiv(m, HEIGHT) * cdiv(n, 64)
// define: PARTS = 8 * TILES <= processors * 3 / 4 ? 8 : 4 * TILES <= processors * 7 / 8 ? 4 : 2
// requires: arch == sm_90
// requires: k >= 2048 and 2 * TILES <= processors and alpha != 0
// requires: k * (processors - PARTS * TILES) <= 1280 * PARTS * processors
// requires: lda % 8 == 0 and ldb % 8 == 0 and stride_a % 8 == 0 and stride_b % 8 == 0
// tensor-map: map_a = a, 64, A_ALONG_K ? min(m, 64) : 64
// tensor-map: map_b = b, 64, 64
// grid: TILES * PARTS
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
#include "warpgroup_tile.h"

template <typename T, typename Out, bool A_ALONG_K, bool B_ALONG_K, int HEIGHT, int PARTS>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1) __cluster_dims__(PARTS, 1, 1)
gemm_wgmma_cluster(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b, const Out* c, Out* d,
                   int m, int n, int k, int batch, Size ldc, Size ldd, Size stride_c, Size stride_d, float alpha, float beta) {
    using Tile = WarpgroupTile<T, A_ALONG_K, B_ALONG_K, HEIGHT, 64, false>;
    bulk::announce_start();
    Tile::run(map_a, map_b, m, n, k, batch, PARTS, cdiv(k, 64 * PARTS), [&](const typename Tile::Sums& sums, TilePlace place, int part) __attribute__((always_inline)) {
        Tile::template store_together<PARTS>(Output<Out, float>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, sums, place, part);
    });
    if (threadIdx.x < 128) bulk::await_start(), bulk::sync_cluster();
}
