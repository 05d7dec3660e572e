// conv_narrow from dy to dx. See shape.h.

// op: conv
// types: f32 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// define: CHANNELS_LAST = layout == nhwc, TRANSPOSED = not transposed, INPUTS = k / groups
// define: TAPS = fil_d * (TRANSPOSED and dilation_h == 1 ? cdiv(fil_h, stride_h) : fil_h) * (TRANSPOSED and dilation_w == 1 ? cdiv(fil_w, stride_w) : fil_w)
// requires: c <= 4 * groups and TAPS * INPUTS <= 3072
// requires: n * max(c * in_d * in_h * in_w, k * out_d * out_h * out_w) < 1 << 31
// define: OWN_CHANNELS = CHANNELS_LAST and INPUTS * itemsize % 16 == 0 ? 16 / itemsize : 1
// define: ABREAST = CHANNELS_LAST ? min(1 << clog2(INPUTS / OWN_CHANNELS), 4) : 1
// define: PHASES = TRANSPOSED ? min(stride_d, in_d) * min(stride_h, in_h) * min(stride_w, in_w) : 1
// define: PIXELS = n * (TRANSPOSED ? cdiv(in_d, stride_d) * cdiv(in_h, stride_h) * cdiv(in_w, stride_w) : in_d * in_h * in_w)
// bind: x = dy, y = dx, bias = null, with_bias = 0, transposed = not transposed, c = k, k = c
// bind: in_d = out_d, in_h = out_h, in_w = out_w, out_d = in_d, out_h = in_h, out_w = in_w
// launch: convolve_narrow
// grid: PHASES * groups * cdiv(PIXELS, 256 / ABREAST * 4)
// block: ABREAST, 256 / ABREAST
// shared: TAPS * INPUTS * 16
#include "narrow.h"
