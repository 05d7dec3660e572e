// gemm_wgmma with a fused ending, for f16 and bf16. Its scales must be the same all along k.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch == sm_90
// requires: fused and scaling_a <= 2 and scaling_b <= 2 and k > 0 and alpha != 0
// requires: lda % 8 == 0 and ldb % 8 == 0 and stride_a % 8 == 0 and stride_b % 8 == 0
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, Bias = bias_dtype
// define: HEIGHT = m <= 64 or batch * cdiv(m, 64) * cdiv(n, 128) <= processors ? 64 : 128, STRIPS = batch * cdiv(m, HEIGHT)
// define: WIDTH = STRIPS * cdiv(n, 64) <= processors ? 64 : STRIPS * cdiv(n, 128) <= processors ? 128 : 256
// define: IN_BULK = beta == 0 and out_itemsize == 2 and n % 8 == 0 and ldd % 8 == 0 and stride_d % 8 == 0
// define: ACTIVATION = IN_BULK ? activation : 0
// tensor-map: map_a = a, 64, A_ALONG_K ? min(m, 64) : 64
// tensor-map: map_b = b, 64, 64
// tensor-map: map_d = d, 64, IN_BULK ? 16 : 0
// grid: min(STRIPS * cdiv(n, WIDTH), processors)
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
#include "warpgroup_fusion.h"

template <typename T, typename Out, typename Bias, bool A_ALONG_K, bool B_ALONG_K, int ACTIVATION, int HEIGHT, int WIDTH, bool IN_BULK>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1)
gemm_fused_wgmma(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b, const __grid_constant__ TensorMap map_d,
                 const Out* c, Out* d, int m, int n, int k, int batch, Size ldc, Size ldd, Size stride_c, Size stride_d, float alpha, float beta,
                 const float* scale_a, const float* scale_b, const float* scale_d, const Bias* bias,
                 int scaling_a, int scaling_b, bool has_scale_d, bool has_bias, int activation) {
    using Tile = WarpgroupTile<T, A_ALONG_K, B_ALONG_K, HEIGHT, WIDTH, false>;
    if (IN_BULK && threadIdx.x == 32) bulk::prefetch(map_d);
    Tile::run(map_a, map_b, m, n, k, batch, 1, cdiv(k, 64), [&](typename Tile::Sums& sums, TilePlace place, int) __attribute__((always_inline)) {
        const Output<Out, float> plain{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta};
        const FusedOutput<Out, Bias> output{plain, {scale_a, scaling_a, m}, {scale_b, scaling_b, n}, bias, scale_d, IN_BULK ? ACTIVATION : activation};
        finish_tile<Tile, IN_BULK>(sums, place, output, map_d);
    });
}
