// The weight gradient with a group for each channel, on any GPU. See depthwise.h for the method.

// op: conv
// types: f32 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: groups == c and k == c and groups > 1
// define: CHANNELS_LAST = layout == nhwc, TAPS = fil_d * fil_h * fil_w
// requires: c * max(n * in_d * in_h * in_w, n * out_d * out_h * out_w, TAPS) < 1 << 31
// define: IN_PACKS = CHANNELS_LAST and c % 4 == 0
// define: STRIPES = cdiv(c, CHANNELS_LAST ? 128 : 4), ABREAST = cdiv(c, 4 * STRIPES), TILES = STRIPES * cdiv(TAPS, 9)
// define: PIXELS = n * (transposed ? in_d * in_h * in_w : out_d * out_h * out_w)
// define: SPAN = max(cdiv(PIXELS, max(4 * processors / TILES, 1)), 256 / ABREAST), SPLITS = cdiv(PIXELS, SPAN)
// bind: stripes = STRIPES, span = SPAN, parts = SPLITS, partial = workspace, count = c * TAPS
// workspace: SPLITS * c * TAPS * 4
// launch: correlate_channels
// grid: TILES * SPLITS
// block: ABREAST, 256 / ABREAST
// launch: sum_channel_parts
// grid: cdiv(c * TAPS, 16)
// block: 16, 16
#include "depthwise.h"
