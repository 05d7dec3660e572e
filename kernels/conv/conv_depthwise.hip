// A group for each channel, on any GPU. See depthwise.h for the method.

// op: conv
// types: f32 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: groups == c and k == c and groups > 1
// define: CHANNELS_LAST = layout == nhwc, TAPS = fil_d * fil_h * fil_w
// requires: c * max(n * in_d * in_h * in_w, n * out_d * out_h * out_w, TAPS) < 1 << 31
// define: TRANSPOSED = transposed, OWN_CHANNELS = itemsize == 4 ? 4 : 8, IN_PACKS = CHANNELS_LAST and c % OWN_CHANNELS == 0
// requires: TAPS * OWN_CHANNELS <= 8192
// define: STRIPES = cdiv(c, OWN_CHANNELS * (CHANNELS_LAST ? min(32, 8192 / OWN_CHANNELS / TAPS) : 1)), ABREAST = cdiv(c, OWN_CHANNELS * STRIPES)
// define: PHASES = TRANSPOSED ? min(stride_d, out_d) * min(stride_h, out_h) * min(stride_w, out_w) : 1
// define: PIXELS = n * (TRANSPOSED ? cdiv(out_d, stride_d) * cdiv(out_h, stride_h) * cdiv(out_w, stride_w) : out_d * out_h * out_w)
// bind: stripes = STRIPES
// launch: convolve_channels
// grid: PHASES * STRIPES * cdiv(PIXELS, 256 / ABREAST * 4)
// block: ABREAST, 256 / ABREAST
// shared: TAPS * ABREAST * OWN_CHANNELS * 4
#include "depthwise.h"
