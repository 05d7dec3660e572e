// f16 and bf16 on NVIDIA's tensor cores, from Ampere on: a block for each 64 rows. See warp_rows.h for the method.

// op: attention
// types: f16 bf16
// layout: bshd bhsd
// requires: arch >= sm_80
// requires: head_dim % 8 == 0 and head_dim <= 256 and scale > 0
// define: WIDTH = head_dim <= 64 ? 64 : head_dim <= 128 ? 128 : 256, KEYS = WIDTH == 256 ? 32 : 64
// grid: batch * kv_heads * cdiv(seq_q * (heads / kv_heads), 64)
// block: 128
// shared: 3 * 2 * KEYS * WIDTH * 2
#include "warp_rows.h"

template <typename T, int WIDTH, int KEYS>
__global__ void __launch_bounds__(THREADS, 2)
attention_mma(const T* q, const T* k, const T* v, T* o, float* lse, int heads, int kv_heads,
              int seq_q, int seq_k, int head_dim, float scale, bool causal, int layout) {
    const Rows<HEIGHT> rows(blockIdx.x, {heads, seq_q, head_dim, layout}, {kv_heads, seq_k, head_dim, layout}, causal);
    attend<WIDTH, KEYS>(rows, q, k, v, o, lse, scale, 0, seq_k);
}
