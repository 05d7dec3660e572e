// f64 and f32 on Hopper's f64 tensor cores, for any shape, transpose and alignment. See double_tile.h for the method.
// Large tiles ask less of the cache, so they are used where they keep the multiprocessors evenly busy.

// op: gemm
// types: f32 f64
// requires: arch == sm_90
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, PACK = 16 / itemsize
// define: ALIGNED = lda % PACK == 0 and ldb % PACK == 0 and stride_a % PACK == 0 and stride_b % PACK == 0
// define: LARGE = batch * cdiv(m, 128) * cdiv(n, 128), HALVES = batch * cdiv(m, 128) * cdiv(n, 64)
// define: HAS_REGISTERS = ALIGNED and (itemsize == 4 or A_ALONG_K != B_ALONG_K), IS_ONE_ROUND = HALVES <= processors and 2 * HALVES > processors
// define: SHAPE = m <= 64 or k < 256 ? 0 : LARGE >= 4 * processors ? (HAS_REGISTERS and n > 64 ? 2 : 1) : IS_ONE_ROUND ? 1 : 0
// define: HEIGHT = SHAPE > 0 ? 128 : m > 16 ? 64 : 16, WIDTH = SHAPE == 2 ? 128 : 64, WARP_HEIGHT = SHAPE == 2 ? 64 : min(HEIGHT, 32)
// define: DEPTH = 128 / itemsize, STAGES = SHAPE > 0 ? 4 : 3
// grid: batch * cdiv(m, HEIGHT) * cdiv(n, WIDTH)
// block: HEIGHT / WARP_HEIGHT * WIDTH
// shared: STAGES * itemsize * ((A_ALONG_K ? HEIGHT * 8 : DEPTH * PACK) + (B_ALONG_K ? WIDTH * 8 : DEPTH * PACK) + (HEIGHT + WIDTH) * DEPTH)
#include "double_tile.h"

template <typename T, bool A_ALONG_K, bool B_ALONG_K, bool ALIGNED, int HEIGHT, int WIDTH, int WARP_HEIGHT, int DEPTH, int STAGES>
__global__ void __launch_bounds__(HEIGHT / WARP_HEIGHT * WIDTH)
gemm_dmma(const T* a, const T* b, const T* c, T* d, Size m, Size n, Size k,
          Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d, T alpha, T beta) {
    const TilePlace place = place_tile(blockIdx.x, m, n, HEIGHT, WIDTH);
    DoubleTile<T, A_ALONG_K, B_ALONG_K, ALIGNED, HEIGHT, WIDTH, WARP_HEIGHT, DEPTH, STAGES> tile;
    tile.multiply({a + place.z * stride_a, lda, m}, {b + place.z * stride_b, ldb, n}, place, 0, alpha == 0 ? 0 : k);
    tile.store(Output<T, double>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, place);
}
