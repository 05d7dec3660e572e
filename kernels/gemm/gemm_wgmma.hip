// f16 and bf16 on Hopper's warpgroup instructions. See warpgroup_tile.h for the method.
// The tile is low if one round of low ones does it all. Its width is that with the least rounds times the measured cost
// of a round; the two lowest bits of each figure carry the width. Pairs take longer to start, and spare the L2.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch == sm_90
// requires: k > 0 and alpha != 0
// requires: lda % 8 == 0 and ldb % 8 == 0 and stride_a % 8 == 0 and stride_b % 8 == 0
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0
// define: HEIGHT = m <= 64 or batch * cdiv(m, 64) * cdiv(n, 128) <= processors ? 64 : 128, STRIPS = batch * cdiv(m, HEIGHT)
// define: NARROW = min(88 * cdiv(STRIPS * cdiv(n, 64), processors), 132 * cdiv(STRIPS * cdiv(n, 128), processors) + 1)
// define: WIDE = min(200 * cdiv(STRIPS * cdiv(n, 192), processors) + 2, 240 * cdiv(STRIPS * cdiv(n, 256), processors) + 3)
// define: WIDTH = 64 * (min(NARROW, WIDE) % 4 + 1), IS_LONG = HEIGHT == 64 ? k >= 2048 : k >= 512 and batch * m * n > 32768 * processors
// define: PAIRED = IS_LONG and m > 0 and (cdiv(m, HEIGHT) % 2 == 0 or m > 2048) and WIDTH % 128 == 0, CLUSTER = PAIRED ? 2 : 1
// define: IN_BULK = beta == 0 and out_itemsize == 2 and n % 8 == 0 and ldd % 8 == 0 and stride_d % 8 == 0
// tensor-map: map_a = a, 64, A_ALONG_K ? min(m, 64) : 64
// tensor-map: map_b = b, 64, 64
// tensor-map: map_d = d, 64, IN_BULK ? 16 : 0
// grid: CLUSTER * min(batch * cdiv(m, HEIGHT * CLUSTER) * cdiv(n, WIDTH), processors / CLUSTER)
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
#include "warpgroup_tile.h"

template <typename T, typename Out, bool A_ALONG_K, bool B_ALONG_K, int HEIGHT, int WIDTH, bool PAIRED, bool IN_BULK>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1) __cluster_dims__(PAIRED ? 2 : 1, 1, 1)
gemm_wgmma(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b, const __grid_constant__ TensorMap map_d,
           const Out* c, Out* d, int m, int n, int k, int batch, Size ldc, Size ldd, Size stride_c, Size stride_d, float alpha, float beta) {
    using Tile = WarpgroupTile<T, A_ALONG_K, B_ALONG_K, HEIGHT, WIDTH, PAIRED>;
    if (IN_BULK && threadIdx.x == 32) bulk::prefetch(map_d);
    Tile::run(map_a, map_b, m, n, k, batch, 1, cdiv(k, 64), [&](const typename Tile::Sums& sums, TilePlace place, int) __attribute__((always_inline)) {
        if constexpr (IN_BULK) Tile::store_in_bulk(map_d, alpha, sums, place);
        else Tile::store(Output<Out, float>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, sums, place);
    });
}
