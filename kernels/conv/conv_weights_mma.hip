// The weight gradient as an implicit gemm in f16 and bf16 on NVIDIA's tensor cores. See mma.h for the method.
// The pixels are cut into as many parts as give each multiprocessor two tasks.

// op: conv
// types: f16 bf16 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: arch >= sm_80
// define: CHANNELS_LAST = layout == nhwc, PER_RUN = 16 / itemsize, GROUP_C = c / groups, GROUP_K = k / groups
// define: IN_PIXELS = n * in_d * in_h * in_w, OUT_PIXELS = n * out_d * out_h * out_w, TAPS = fil_d * fil_h * fil_w
// requires: max(c * IN_PIXELS, k * OUT_PIXELS, groups * TAPS * (GROUP_C + 16) * (GROUP_K + 16)) < 1 << 31
// define: X_RUNS = CHANNELS_LAST and GROUP_C % PER_RUN == 0 ? 0 : IN_PIXELS * groups * cdiv(GROUP_C, PER_RUN)
// define: DY_RUNS = CHANNELS_LAST and GROUP_K % PER_RUN == 0 ? 0 : OUT_PIXELS * groups * cdiv(GROUP_K, PER_RUN)
// define: DOWN = transposed ? GROUP_C : GROUP_K, ACROSS = TAPS * cdiv(transposed ? GROUP_K : GROUP_C, PER_RUN) * PER_RUN
// define: PIXELS = transposed ? IN_PIXELS : OUT_PIXELS, ELEMENT = dtype
// define: TILES = groups * cdiv(DOWN, 128) * cdiv(ACROSS, 128)
// define: SPAN = 64 * cdiv(PIXELS, 64 * max(2 * processors / TILES, 1)), SPLITS = cdiv(PIXELS, SPAN), ADDERS = SPLITS > 16 ? 8 : 1
// bind: x_runs = X_RUNS, dy_runs = DY_RUNS, span = SPAN, parts = SPLITS, partial = workspace + 16 * (X_RUNS + DY_RUNS)
// workspace: 16 * (X_RUNS + DY_RUNS) + SPLITS * groups * DOWN * ACROSS * max(itemsize, 4)
// launch: repack_both_images
// grid: cdiv(X_RUNS + DY_RUNS, 256)
// block: 256
// launch: correlate_tiles
// grid: TILES * SPLITS
// block: 128
// shared: 96 * 1024
// launch: sum_weight_parts
// grid: cdiv(groups * DOWN * ACROSS, min(PER_RUN, 4) * 256 / ADDERS)
// block: 256 / ADDERS, ADDERS
#include "mma.h"
