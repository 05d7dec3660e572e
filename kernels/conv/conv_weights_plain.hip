// One thread for each element of dweight. It takes every problem, and is here to be obviously right.

// op: conv
// types: f32 f64 f16 bf16 i8->i32 f16->f32 bf16->f32
// layout: nchw nhwc
// define: CHANNELS_LAST = layout == nhwc
// launch: correlate
// grid: cdiv(k * c / groups * fil_d * fil_h * fil_w, 64)
// block: 64
// align: 1
#include "plain.h"
