// A group for each channel, with the filters that networks mostly have. See sliding.h for the method.

// op: conv
// types: f32 f16 bf16 f16->f32 bf16->f32
// layout: nchw nhwc
// requires: groups == c and k == c and groups > 1
// requires: fil_h == fil_w and (fil_h == 3 or fil_h == 5 or fil_h == 7) and in_d == 1 and out_d == 1 and fil_d == 1 and pad_d == 0
// requires: stride_h == 1 and stride_w == 1 and dilation_h == 1 and dilation_w == 1
// requires: n * c * max(in_h * in_w, out_h * out_w, 49) < 1 << 30
// define: CHANNELS_LAST = layout == nhwc, SIDE = fil_h, N = CHANNELS_LAST and c % 2 == 0 ? 2 : 1
// define: ROWS = SIDE < 7 or arch >= sm_75 ? 7 : 2, COLS = CHANNELS_LAST and SIDE == 3 ? 4 : 2, TRANSPOSED = transposed
// launch: convolve_sliding
// grid: cdiv(n * c / N * cdiv(out_h, ROWS) * cdiv(out_w, COLS), 128)
// block: 128
#include "sliding.h"
