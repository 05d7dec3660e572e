// gemm_tiled with a fused ending, on any GPU. Its scales must be the same all along k.

// op: gemm
// types: f32 f16 bf16 f16->f32 bf16->f32
// requires: fused and scaling_a <= 2 and scaling_b <= 2
// define: Bias = bias_dtype
// grid: batch * cdiv(m, 64) * cdiv(n, 64)
// block: 256
// align: 1
#include "fusion.h"
#include "register_tile.h"

template <typename T, typename Out, typename Bias>
__global__ void __launch_bounds__(256, 2)
gemm_fused_tiled(const T* a, const T* b, const Out* c, Out* d, int m, int n, int k,
                 Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
                 int trans_a, int trans_b, float alpha, float beta,
                 const float* scale_a, const float* scale_b, const float* scale_d, const Bias* bias,
                 int scaling_a, int scaling_b, bool has_scale_d, bool has_bias, int activation) {
    const TilePlace place = place_tile(blockIdx.x, m, n, 64, 64);
    RegisterTile<T, 64> tile;
    tile.multiply({a + place.z * stride_a, lda, m, trans_a == 0}, {b + place.z * stride_b, ldb, n, trans_b != 0}, place, 0, alpha == 0 ? 0 : k);
    const Output<Out, float> plain{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta};
    tile.store(FusedOutput<Out, Bias>{plain, {scale_a, scaling_a, m}, {scale_b, scaling_b, n}, bias, scale_d, activation}, place);
}
