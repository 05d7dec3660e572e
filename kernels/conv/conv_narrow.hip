// At most four output channels in a group, on any GPU. See narrow.h for the method.

// op: conv
// types: f32 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// define: CHANNELS_LAST = layout == nhwc, TRANSPOSED = transposed, INPUTS = c / groups
// define: TAPS = fil_d * (TRANSPOSED and dilation_h == 1 ? cdiv(fil_h, stride_h) : fil_h) * (TRANSPOSED and dilation_w == 1 ? cdiv(fil_w, stride_w) : fil_w)
// requires: k <= 4 * groups and TAPS * INPUTS <= 3072
// requires: n * max(c * in_d * in_h * in_w, k * out_d * out_h * out_w) < 1 << 31
// define: OWN_CHANNELS = CHANNELS_LAST and INPUTS * itemsize % 16 == 0 ? 16 / itemsize : 1
// define: ABREAST = CHANNELS_LAST ? min(1 << clog2(INPUTS / OWN_CHANNELS), 4) : 1
// define: PHASES = TRANSPOSED ? min(stride_d, out_d) * min(stride_h, out_h) * min(stride_w, out_w) : 1
// define: PIXELS = n * (TRANSPOSED ? cdiv(out_d, stride_d) * cdiv(out_h, stride_h) * cdiv(out_w, stride_w) : out_d * out_h * out_w)
// launch: convolve_narrow
// grid: PHASES * groups * cdiv(PIXELS, 256 / ABREAST * 4)
// block: ABREAST, 256 / ABREAST
// shared: TAPS * INPUTS * 16
#include "narrow.h"
