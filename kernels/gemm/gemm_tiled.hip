// Tiles in shared memory and in registers, on any GPU. It takes every problem. See register_tile.h for the method.
// Large tiles do more arithmetic for each load, so they are used once there are enough to fill the device.

// op: gemm
// types: f32 f64 f16 bf16 c64 c128 i8->i32 f16->f32 bf16->f32
// define: TILE = itemsize <= 4 and batch * cdiv(m, 128) * cdiv(n, 128) >= processors ? 128 : 64
// grid: batch * cdiv(m, TILE) * cdiv(n, TILE)
// block: 256
// align: 1
#include "register_tile.h"

template <typename T, typename Out, int TILE>
__global__ void __launch_bounds__(256, 2)
gemm_tiled(const T* a, const T* b, const Out* c, Out* d, Size m, Size n, Size k,
           Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
           int trans_a, int trans_b, Wide<T> alpha, Wide<T> beta) {
    const TilePlace place = place_tile(blockIdx.x, m, n, TILE, TILE);
    RegisterTile<T, TILE> tile;
    tile.multiply({a + place.z * stride_a, lda, m, trans_a == 0, trans_a == 2},
                  {b + place.z * stride_b, ldb, n, trans_b != 0, trans_b == 2}, place, 0, is_zero(alpha) ? 0 : k);
    tile.store(Output<Out, Wide<T>>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, place);
}
