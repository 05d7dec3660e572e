// conv_wgmma from dy to dx. See shape.h.

// op: conv
// types: f16 bf16 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: arch == sm_90
// define: CHANNELS_LAST = layout == nhwc, PER_RUN = 16 / itemsize, GROUP_C = c / groups, GROUP_K = k / groups
// define: IN_PIXELS = n * in_d * in_h * in_w, OUT_PIXELS = n * out_d * out_h * out_w, TAPS = fil_d * fil_h * fil_w
// requires: max(c * IN_PIXELS, k * OUT_PIXELS, groups * TAPS * (GROUP_C + 16) * (GROUP_K + 16)) < 1 << 31
// define: TRANSPOSED = not transposed, INNER = transposed ? GROUP_K : GROUP_C
// define: X_RUNS = CHANNELS_LAST and GROUP_K % PER_RUN == 0 ? 0 : OUT_PIXELS * groups * cdiv(GROUP_K, PER_RUN)
// define: WEIGHT_RUNS = (CHANNELS_LAST or TAPS == 1) and INNER % PER_RUN == 0 ? 0 : (transposed ? c : k) * TAPS * cdiv(INNER, PER_RUN)
// define: ONE_PHASE = TRANSPOSED and max(stride_d, stride_h, stride_w) == 1
// define: PHASES = TRANSPOSED ? min(stride_d, in_d) * min(stride_h, in_h) * min(stride_w, in_w) : 1
// define: PIXELS = TRANSPOSED ? n * cdiv(in_d, stride_d) * cdiv(in_h, stride_h) * cdiv(in_w, stride_w) : IN_PIXELS
// define: DOWN = CHANNELS_LAST ? PIXELS : GROUP_C, ACROSS = CHANNELS_LAST ? GROUP_C : PIXELS
// define: HEIGHT = DOWN <= 64 ? 64 : 128, STRIPS = groups * PHASES * cdiv(DOWN, HEIGHT)
// define: NARROW = min(192 * cdiv(STRIPS * cdiv(ACROSS, 64), processors), 256 * cdiv(STRIPS * cdiv(ACROSS, 128), processors) + 1)
// define: WIDTH = 64 << min(NARROW, 384 * cdiv(STRIPS * cdiv(ACROSS, 256), processors) + 2) % 4, TASKS = STRIPS * cdiv(ACROSS, WIDTH)
// bind: x = dy, y = dx, bias = null, with_bias = 0, transposed = not transposed, c = k, k = c
// bind: in_d = out_d, in_h = out_h, in_w = out_w, out_d = in_d, out_h = in_h, out_w = in_w
// bind: x_runs = X_RUNS, weight_runs = WEIGHT_RUNS, most_pixels = PIXELS, tasks = TASKS
// workspace: 16 * (X_RUNS + WEIGHT_RUNS)
// launch: repack_images_and_filters
// grid: cdiv(X_RUNS + WEIGHT_RUNS, 256)
// block: 256
// launch: convolve_tiles
// grid: min(TASKS, processors)
// block: 128 + 2 * HEIGHT
// shared: 226 * 1024
#include "wgmma.h"
