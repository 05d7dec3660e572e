// For long keys and too few rows to fill the device, as in decoding: several blocks share each row's keys.
//
// Each leaves its own o and lse in the workspace, in f32. A second launch weighs those parts by their lse.

// op: attention
// types: f16 bf16
// layout: bshd bhsd
// requires: arch >= sm_80
// requires: head_dim % 8 == 0 and head_dim <= 256 and scale > 0
// define: STRIPS = batch * kv_heads * cdiv(seq_q * (heads / kv_heads), 64), ALL_ROWS = batch * heads * seq_q
// requires: seq_k >= 512 and seq_q <= 64 and STRIPS <= processors
// define: SPAN = 64 * cdiv(seq_k, 64 * max(min(seq_k / 128, 2 * processors / max(STRIPS, 1)), 1)), PARTS = cdiv(seq_k, SPAN)
// define: WIDTH = head_dim <= 64 ? 64 : head_dim <= 128 ? 128 : 256, KEYS = WIDTH == 256 ? 32 : 64
// workspace: PARTS * ALL_ROWS * (head_dim + 1) * 4
// bind: span = SPAN, parts = PARTS, all_rows = ALL_ROWS, part_o = workspace, part_lse = workspace + PARTS * ALL_ROWS * head_dim * 4
// launch: attend_to_parts
// grid: STRIPS, PARTS
// block: 128
// shared: 3 * 2 * KEYS * WIDTH * 2
// launch: join_parts
// grid: ALL_ROWS
// block: head_dim
#include "warp_rows.h"

template <typename T, int WIDTH, int KEYS>
__global__ void __launch_bounds__(THREADS, 2)
attend_to_parts(const T* q, const T* k, const T* v, float* part_o, float* part_lse, int heads, int kv_heads,
                int seq_q, int seq_k, int head_dim, float scale, bool causal, int layout, Size span, Size all_rows) {
    const Rows<HEIGHT> rows(blockIdx.x, {heads, seq_q, head_dim, layout}, {kv_heads, seq_k, head_dim, layout}, causal);
    const Size part = blockIdx.y;
    attend<WIDTH, KEYS>(rows, q, k, v, part_o + part * all_rows * head_dim, part_lse + part * all_rows, scale, part * span, (part + 1) * span);
}

// A block for each row, and a thread for each channel. A part that has seen no key has an lse of -inf, and an o of 0.
template <typename T>
__global__ void join_parts(const float* part_o, const float* part_lse, T* o, float* lse, int heads, int seq_q, int head_dim, int layout,
                           int parts, Size all_rows) {
    const int row = blockIdx.x;
    const Size at = Axes{heads, seq_q, head_dim, layout}.offset(row / seq_q / heads, row / seq_q % heads, row % seq_q) + threadIdx.x;
    float top = std::numeric_limits<float>::lowest(), total = 0, sum = 0;
#pragma unroll 8
    for (int part = 0; part < parts; ++part) top = fmaxf(top, part_lse[part * all_rows + row]);
#pragma unroll 8
    for (int part = 0; part < parts; ++part) {
        const float weight = __expf(part_lse[part * all_rows + row] - top);
        total += weight;
        sum += weight * part_o[part * all_rows * head_dim + at];
    }
    o[at] = T(total > 0 ? sum / total : 0);
    if (threadIdx.x == 0) lse[row] = top + logf(total);
}
