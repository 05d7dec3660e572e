// fp8 in the fnuz formats, on MI300's matrix cores. It has never run on an AMD GPU. See fp8_tile.h for the method.

// op: gemm
// types: e4m3fnuz->bf16 e4m3fnuz->f16 e4m3fnuz->f32 e4m3fnuz e5m2fnuz->bf16
// requires: arch == gfx942
// requires: b_dtype == e4m3fnuz or b_dtype == e5m2fnuz
// define: A_IS_E4M3 = dtype == e4m3fnuz, B_IS_E4M3 = b_dtype == e4m3fnuz, Bias = bias_dtype
// grid: batch * cdiv(m, 128) * cdiv(n, 128)
// block: 256
// align: 1
#include "fp8_tile.h"
