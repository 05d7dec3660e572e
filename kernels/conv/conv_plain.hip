// One thread for each element of y. It takes every problem, and is here to be obviously right.

// op: conv
// types: f32 f64 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// define: CHANNELS_LAST = layout == nhwc
// launch: convolve
// grid: cdiv(n * k * out_d * out_h * out_w, 256)
// block: 256
// align: 1
#include "plain.h"
