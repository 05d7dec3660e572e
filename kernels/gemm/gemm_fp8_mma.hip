// fp8 on NVIDIA's tensor cores, from Ada on. See fp8_tile.h for the method.

// op: gemm
// types: e4m3->bf16 e4m3->f16 e4m3->f32 e4m3 e5m2->bf16
// requires: arch >= sm_89
// requires: b_dtype == e4m3 or b_dtype == e5m2
// define: A_IS_E4M3 = dtype == e4m3, B_IS_E4M3 = b_dtype == e4m3, Bias = bias_dtype
// grid: batch * cdiv(m, 128) * cdiv(n, 128)
// block: 256
// align: 1
#include "fp8_tile.h"
