// f16 and bf16 on Hopper's warpgroup instructions. See warpgroup_tile.h for the method.
// The tile is the widest of which there are enough to keep most multiprocessors busy.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch == sm_90
// requires: k > 0 and alpha != 0
// requires: lda % 8 == 0 and ldb % 8 == 0 and stride_a % 8 == 0 and stride_b % 8 == 0
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, HEIGHT = m <= 64 ? 64 : 128, STRIPS = batch * cdiv(m, HEIGHT)
// define: WIDTH = n > 128 and 4 * STRIPS * cdiv(n, 256) >= 3 * processors ? 256 : n > 64 and 4 * STRIPS * cdiv(n, 128) >= 3 * processors ? 128 : 64
// define: PAIRED = WIDTH == 256 and (cdiv(m, 128) % 2 == 0 or m > 2048) and m > 0, CLUSTER = PAIRED ? 2 : 1
// define: IN_BULK = beta == 0 and out_itemsize == 2 and n % 8 == 0 and ldd % 8 == 0 and stride_d % 8 == 0
// tensor-map: map_a = a, 64, 64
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
    Tile::run(map_a, map_b, m, n, k, batch, 1, cdiv(k, 64), [&](const typename Tile::Sums& sums, TilePlace place, int) __attribute__((always_inline)) {
        if constexpr (IN_BULK) Tile::store_in_bulk(map_d, alpha, sums, place);
        else Tile::store(Output<Out, float>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, sums, place);
    });
}
