// gemm_dmma for a long k and few tiles: several blocks share each tile's sum, and meet in the workspace.

// op: gemm
// types: f32 f64
// requires: arch == sm_90
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, PACK = 16 / itemsize
// define: ALIGNED = lda % PACK == 0 and ldb % PACK == 0 and stride_a % PACK == 0 and stride_b % PACK == 0
// define: HEIGHT = m > 64 ? 128 : m > 32 ? 64 : m > 16 ? 32 : 16, WIDTH = 64, WARP_HEIGHT = min(HEIGHT, 32), DEPTH = 128 / itemsize, STAGES = 4
// define: TILES = batch * cdiv(m, HEIGHT) * cdiv(n, WIDTH), SLOTS = processors * (HEIGHT == 16 ? 4 : HEIGHT == 32 ? 3 : 128 / HEIGHT)
// requires: k >= 512 and 2 * TILES <= SLOTS
// define: SPAN = 32 * max(cdiv(cdiv(k, 32), SLOTS / max(TILES, 1)), 4)
// bind: span = SPAN, parts = cdiv(k, SPAN)
// workspace: parts * batch * m * n * itemsize
// launch: multiply_parts
// grid: TILES, parts
// block: HEIGHT / WARP_HEIGHT * WIDTH
// shared: STAGES * itemsize * ((A_ALONG_K ? HEIGHT * 8 : DEPTH * PACK) + (B_ALONG_K ? WIDTH * 8 : DEPTH * PACK) + (HEIGHT + WIDTH) * DEPTH)
// launch: sum_parts
// grid: cdiv(batch * m * n, 256)
// block: 256
#include "double_tile.h"
#include "sum_parts.h"

template <typename T, bool A_ALONG_K, bool B_ALONG_K, bool ALIGNED, int HEIGHT, int WIDTH, int WARP_HEIGHT, int DEPTH, int STAGES>
__global__ void __launch_bounds__(HEIGHT / WARP_HEIGHT * WIDTH)
multiply_parts(const T* a, const T* b, T* workspace, Size m, Size n, Size k, Size batch, Size span,
               Size lda, Size ldb, Size stride_a, Size stride_b, T alpha) {
    const TilePlace place = place_tile(blockIdx.x, m, n, HEIGHT, WIDTH);
    const Size first = blockIdx.y * span;
    DoubleTile<T, A_ALONG_K, B_ALONG_K, ALIGNED, HEIGHT, WIDTH, WARP_HEIGHT, DEPTH, STAGES> tile;
    tile.multiply({a + place.z * stride_a, lda, m}, {b + place.z * stride_b, ldb, n}, place, first, alpha == 0 ? 0 : min(first + span, k));
    T* part = workspace + (blockIdx.y * batch + place.z) * m * n;
    tile.store(Output<T, double>{part, part, m, n, n, n, 1, 0}, place);
}
