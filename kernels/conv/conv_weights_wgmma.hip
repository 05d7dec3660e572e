// The weight gradient as an implicit gemm in f16 and bf16 on Hopper. See wgmma.h for the method.
// The pixels are cut into as many parts as give each multiprocessor one task.

// op: conv
// types: f16 bf16 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: arch == sm_90
// define: CHANNELS_LAST = layout == nhwc, PER_RUN = 16 / itemsize, GROUP_C = c / groups, GROUP_K = k / groups
// define: IN_PIXELS = n * in_d * in_h * in_w, OUT_PIXELS = n * out_d * out_h * out_w, TAPS = fil_d * fil_h * fil_w
// requires: max(c * IN_PIXELS, k * OUT_PIXELS, groups * TAPS * (GROUP_C + 16) * (GROUP_K + 16)) < 1 << 31
// define: X_RUNS = CHANNELS_LAST and GROUP_C % PER_RUN == 0 ? 0 : IN_PIXELS * groups * cdiv(GROUP_C, PER_RUN)
// define: DY_RUNS = CHANNELS_LAST and GROUP_K % PER_RUN == 0 ? 0 : OUT_PIXELS * groups * cdiv(GROUP_K, PER_RUN)
// define: DOWN = transposed ? GROUP_C : GROUP_K, ACROSS = TAPS * cdiv(transposed ? GROUP_K : GROUP_C, PER_RUN) * PER_RUN
// define: PIXELS = transposed ? IN_PIXELS : OUT_PIXELS, ELEMENT = dtype
// define: HEIGHT = DOWN <= 64 ? 64 : 128, WIDTH = ACROSS <= 64 ? 64 : ACROSS <= 128 ? 128 : ACROSS % 192 == 0 ? 192 : 256
// define: TILES = groups * cdiv(DOWN, HEIGHT) * cdiv(ACROSS, WIDTH)
// define: SPAN = 64 * max(cdiv(PIXELS, 64 * max(processors / TILES, 1)), 4), SPLITS = cdiv(PIXELS, SPAN), ADDERS = SPLITS > 16 ? 8 : 1
// bind: x_runs = X_RUNS, dy_runs = DY_RUNS, span = SPAN, parts = SPLITS, tasks = TILES * SPLITS, partial = workspace + 16 * (X_RUNS + DY_RUNS)
// workspace: 16 * (X_RUNS + DY_RUNS) + SPLITS * groups * DOWN * ACROSS * max(itemsize, 4)
// launch: repack_both_images
// grid: cdiv(X_RUNS + DY_RUNS, 256)
// block: 256
// launch: correlate_tiles
// grid: min(TILES * SPLITS, processors)
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
// launch: sum_weight_parts
// grid: cdiv(groups * DOWN * ACROSS, min(PER_RUN, 4) * 256 / ADDERS)
// block: 256 / ADDERS, ADDERS
#include "wgmma.h"
