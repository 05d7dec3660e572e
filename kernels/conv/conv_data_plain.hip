// conv_plain from dy to dx. See shape.h.

// op: conv
// types: f32 f64 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// define: CHANNELS_LAST = layout == nhwc
// bind: x = dy, y = dx, bias = null, with_bias = 0, transposed = not transposed, c = k, k = c
// bind: in_d = out_d, in_h = out_h, in_w = out_w, out_d = in_d, out_h = in_h, out_w = in_w
// launch: convolve
// grid: cdiv(n * c * in_d * in_h * in_w, 256)
// block: 256
// align: 1
#include "plain.h"
