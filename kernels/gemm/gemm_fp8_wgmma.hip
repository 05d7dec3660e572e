// fp8 on Hopper's warpgroup instructions, which need both A and B to run along k. See warpgroup_tile.h for the ring.
//
// The units keep only 14 bits of a sum, so each slice of 128 starts from zero, and joins the f32 sums with its scales.
// A warpgroup takes at most 128 columns at a time, and the other one has the units while it adds them.

// op: gemm
// types: e4m3->bf16 e4m3->f16 e4m3->f32 e4m3 e5m2->bf16
// requires: arch == sm_90
// requires: b_dtype == e4m3 or b_dtype == e5m2
// requires: trans_a == 0 and trans_b == 1 and k > 0 and alpha != 0
// requires: lda % 16 == 0 and ldb % 16 == 0 and stride_a % 16 == 0 and stride_b % 16 == 0
// define: A_IS_E4M3 = dtype == e4m3, B_IS_E4M3 = b_dtype == e4m3, Bias = bias_dtype
// define: BLOCKWISE = scaling_a > 2 or scaling_b > 2
// define: HEIGHT = m <= 64 or batch * cdiv(m, 64) * cdiv(n, 128) <= processors ? 64 : 128, STRIPS = batch * cdiv(m, HEIGHT)
// define: NARROW = min(88 * cdiv(STRIPS * cdiv(n, 64), processors), 132 * cdiv(STRIPS * cdiv(n, 128), processors))
// define: WIDTH = 240 * cdiv(STRIPS * cdiv(n, 256), processors) < NARROW ? 256 : NARROW < 88 * cdiv(STRIPS * cdiv(n, 64), processors) ? 128 : 64
// define: PAIRED = HEIGHT == 128 and WIDTH > 64 and k >= 1024 and m > 0 and (cdiv(m, 128) % 2 == 0 or m > 2048), CLUSTER = PAIRED ? 2 : 1
// define: IN_BULK = beta == 0 and out_itemsize == 2 and n % 8 == 0 and ldd % 8 == 0 and stride_d % 8 == 0
// define: ACTIVATION = IN_BULK ? activation : 0
// tensor-map: map_a = a, 128, min(m, 64)
// tensor-map: map_b = b, 128, 64
// tensor-map: map_d = d, 64, IN_BULK ? 16 : 0
// grid: CLUSTER * min(batch * cdiv(m, HEIGHT * CLUSTER) * cdiv(n, WIDTH), processors / CLUSTER)
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
#include "warpgroup_fusion.h"

template <typename Out, typename Bias, bool A_IS_E4M3, bool B_IS_E4M3, int ACTIVATION, bool BLOCKWISE, int HEIGHT, int WIDTH, bool PAIRED, bool IN_BULK>
__global__ void __launch_bounds__(128 + 2 * HEIGHT, 1) __cluster_dims__(PAIRED ? 2 : 1, 1, 1)
gemm_fp8_wgmma(const __grid_constant__ TensorMap map_a, const __grid_constant__ TensorMap map_b, const __grid_constant__ TensorMap map_d,
               const Out* c, Out* d, int m, int n, int k, int batch, Size ldc, Size ldd, Size stride_c, Size stride_d, float alpha, float beta,
               const float* scale_a, const float* scale_b, const float* scale_d, const Bias* bias,
               int scaling_a, int scaling_b, bool has_scale_d, bool has_bias, int activation) {
    using Tile = WarpgroupTile<uint8_t, true, true, HEIGHT, WIDTH, PAIRED>;
    constexpr int PART = WIDTH < 128 ? WIDTH : 128, COUNT = PART / 2;
    const Scales scales_a{scale_a, scaling_a, m, k, true}, scales_b{scale_b, scaling_b, n, k, true};
    if (IN_BULK && threadIdx.x == 32) bulk::prefetch(map_d);

    const auto multiply = [&](typename Tile::Ring& stages, typename Tile::Sums& sums, TilePlace place, int first, int end) __attribute__((always_inline)) {
        const OwnPlace own(place);
        float products[COUNT] = {};
        for (int slice = first; slice < end; ++slice, stages.advance()) {
            const uint64_t left = hopper::describe(stages.address() + (threadIdx.x / 128 - 1) * Tile::BOX, 1024, Tile::BOX);
            stages.await_full();
#pragma unroll
            for (int part = 0; part < WIDTH / PART; ++part) {
                const uint64_t right = hopper::describe(stages.address() + (Tile::GROUPS + part * PART / 64) * Tile::BOX, 1024, Tile::BOX);
                hopper::pin(products);
                hopper::begin_products();
                hopper::multiply_fp8<A_IS_E4M3, B_IS_E4M3, false>(products, left, right);
#pragma unroll
                for (int step = 1; step < 4; ++step) hopper::multiply_fp8<A_IS_E4M3, B_IS_E4M3, true>(products, left + 2 * step, right + 2 * step);
                hopper::commit_products();

                // Unless B has a scale for each column, all of a part's columns have the same one.
                float of_rows[2] = {1, 1};
                if constexpr (BLOCKWISE) {
                    const float of_part = scaling_b == BY_TILE ? scales_b.of_block(place.z, place.col + part * PART, slice) : 1;
                    for (int half = 0; half < 2; ++half) of_rows[half] = of_part * scales_a.of_block(place.z, own.row(2 * half), slice);
                }
                hopper::await_products<0>();
                hopper::pin(products);
                if (part == WIDTH / PART - 1) stages.release(stages.stage);
                if (BLOCKWISE && scaling_b == BY_BLOCK) {
                    const float* of_slice = scale_b + place.z * n * (end - first) + slice;
                    change_each(products, [&](float product, int i) { return product * of_slice[Size(min(own.col(part * COUNT + i), n - 1)) * (end - first)]; });
                }
#pragma unroll
                for (int i = 0; i < COUNT; ++i) sums[part * COUNT + i] += of_rows[i / 2 % 2] * products[i];
            }
        }
    };
    const auto finish = [&](typename Tile::Sums& sums, TilePlace place, int) __attribute__((always_inline)) {
        const Output<Out, float> plain{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta};
        finish_tile<Tile, IN_BULK>(sums, place, FusedOutput<Out, Bias>{plain, scales_a, scales_b, bias, scale_d, IN_BULK ? ACTIVATION : activation}, map_d);
    };
    Tile::run(map_a, map_b, m, n, k, batch, 1, cdiv(k, Tile::DEPTH), multiply, finish);
}
