// f16 and bf16 on AMD's matrix cores, for any shape, transpose and alignment. It is emulated and compiled in CI, but
// has never been run or tuned on an AMD GPU. See mfma_tile.h for the method.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch == gfx90a or arch == gfx942 or arch == gfx950
// grid: batch * cdiv(m, 128) * cdiv(n, 128)
// block: 256
// align: 1
#include "mfma_tile.h"

template <typename T, typename Out>
__global__ void __launch_bounds__(256)
gemm_mfma(const T* a, const T* b, const Out* c, Out* d, Size m, Size n, Size k,
          Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
          int trans_a, int trans_b, float alpha, float beta) {
    using Loader = typename MfmaTile<T>::Loader;
    const TilePlace place = place_tile(blockIdx.x, m, n, 128, 128);
    MfmaTile<T> tile;
    tile.multiply(Loader({a + place.z * stride_a, lda, m, trans_a == 0}, place.row),
                  Loader({b + place.z * stride_b, ldb, n, trans_b != 0}, place.col), alpha == 0 ? 0 : k);
    tile.store(Output<Out, float>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, place);
}
