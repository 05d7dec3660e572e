// The weight gradient with a group for each channel, for the filters that networks mostly have. See sliding.h for the method.

// op: conv
// types: f32 f16 bf16 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: groups == c and k == c and groups > 1 and transposed == 0
// requires: fil_h == fil_w and (fil_h == 3 or fil_h == 5 or fil_h == 7) and in_d == 1 and out_d == 1 and fil_d == 1 and pad_d == 0
// requires: stride_h == 1 and stride_w == 1 and dilation_h == 1 and dilation_w == 1
// requires: n * c * max(in_h * in_w, out_h * out_w, 49) < 1 << 30
// define: CHANNELS_LAST = layout == nhwc, SIDE = fil_h, N = CHANNELS_LAST and c % 2 == 0 and SIDE < 7 ? 2 : 1
// define: ROWS = SIDE < 7 or arch >= sm_75 ? 7 : 2, COLS = 2, PATCHES = n * cdiv(out_h, ROWS) * cdiv(out_w, COLS)
// define: STRIPES = cdiv(c, CHANNELS_LAST ? 32 * N : 1), ABREAST = cdiv(c, N * STRIPES), DOWN = 128 / ABREAST
// define: SPAN = DOWN * max(cdiv(PATCHES, DOWN * max(8 * processors / STRIPES, 1)), 2), SPLITS = cdiv(PATCHES, SPAN)
// bind: stripes = STRIPES, span = SPAN, parts = SPLITS, partial = workspace, count = c * SIDE * SIDE
// workspace: SPLITS * c * SIDE * SIDE * 4
// launch: correlate_sliding
// grid: STRIPES * SPLITS
// block: ABREAST, DOWN
// launch: sum_channel_parts
// grid: cdiv(c * SIDE * SIDE, 16)
// block: 16, 16
#include "sliding.h"
