// FlashAttention in f16 and bf16 on AMD's matrix cores. It is emulated and compiled in CI, but has never been run or
// tuned on an AMD GPU.
//
// Each of four waves keeps 32 rows of q in registers, and keys come 32 at a time through shared memory. Both products
// are transposed, K Q^T and V^T P^T. A lane then has one query throughout: its scores come out of the first product
// just as the second wants them, and only one other lane shares its row.

// op: attention
// types: f16 bf16
// layout: bshd bhsd
// requires: arch == gfx90a or arch == gfx942 or arch == gfx950
// requires: head_dim <= 256
// define: WIDTH = head_dim <= 32 ? 32 : 64 * cdiv(head_dim, 64)
// grid: batch * kv_heads * cdiv(seq_q * (heads / kv_heads), 128)
// block: 256
// align: 1
#include "../gemm/mfma_tile.h"
#include "heads.h"

constexpr int HEIGHT = 128, KEYS = 32, THREADS = 256;

template <typename T, int WIDTH>
__global__ void __launch_bounds__(THREADS)
attention_mfma(const T* q, const T* k, const T* v, T* o, float* lse, Size heads, Size kv_heads,
               Size seq_q, Size seq_k, int head_dim, float scale, bool causal, int layout) {
    // Four neighbours along a sum are one lane's operand. The odd pitches spread neighbouring lines over the banks.
    __shared__ Pack<T, 4> keys[KEYS][WIDTH / 4 + 1], values[WIDTH][KEYS / 4 + 1];
    const Rows<HEIGHT> rows(blockIdx.x, {heads, seq_q, head_dim, layout}, {kv_heads, seq_k, head_dim, layout}, causal);
    const int line = threadIdx.x % 32, half = threadIdx.x / 32 % 2, wave_row = threadIdx.x / 64 * 32, row = wave_row + line;
    const bool has_row = row < rows.count;
    const Size seen = has_row ? rows.seen(row) : 0, end = rows.most_seen();
    const Size wave_end = wave_row < rows.count ? rows.seen(min(wave_row + 32, rows.count) - 1) : 0;
    const auto four_at = [&](const T* from, int channel, bool exists) {
        return load_pack<4>(from + channel, exists ? head_dim - channel : 0, is_aligned(from, 8), T(0.f));
    };

    const Size own_start = rows.in_q(row);
    Pack<T, 4> query[WIDTH / 8];
#pragma unroll
    for (int i = 0; i < WIDTH / 8; ++i) query[i] = four_at(q + own_start, 8 * i + 4 * half, has_row);

    Sums sums[WIDTH / 32] = {};
    float top = std::numeric_limits<float>::lowest(), total = 0;
    for (Size first = 0; first < end; first += KEYS) {
        for (int at = threadIdx.x; at < KEYS * WIDTH / 4; at += THREADS) {
            const int key = at / (WIDTH / 4), channel = at % (WIDTH / 4) * 4;
            const Size start = rows.in_k() + (first + key) * rows.keys.between_rows();
            keys[key][channel / 4] = four_at(k + start, channel, first + key < end);
            const Pack<T, 4> value = four_at(v + start, channel, first + key < end);
#pragma unroll
            for (int i = 0; i < 4; ++i) values[channel + i][key / 4].at[key % 4] = value.at[i];
        }
        __syncthreads();
        if (first < wave_end) {
            Sums scores = {};
#pragma unroll
            for (int i = 0; i < WIDTH / 8; ++i) scores = mfma(keys[line][2 * i + half], query[i], scores);

            const float old_top = top;
#pragma unroll
            for (int i = 0; i < 16; ++i) {
                scores[i] = first + i / 4 * 8 + 4 * half + i % 4 < seen ? scale * scores[i] : -INFINITY;
                top = fmaxf(top, scores[i]);
            }
            top = fmaxf(top, __shfl_xor(top, 32));
            const float shrink = __expf(old_top - top);
            total *= shrink;
            Pack<T, 4> weights[KEYS / 8];
#pragma unroll
            for (int i = 0; i < 16; ++i) {
                const float weight = __expf(scores[i] - top);
                total += weight;
                weights[i / 4].at[i % 4] = T(weight);
            }

#pragma unroll
            for (int j = 0; j < WIDTH / 32; ++j) {
                sums[j] *= shrink;
#pragma unroll
                for (int i = 0; i < KEYS / 8; ++i) sums[j] = mfma(values[32 * j + line][2 * i + half], weights[i], sums[j]);
            }
        }
        __syncthreads();
    }

    total += __shfl_xor(total, 32);
    if (!has_row) return;
    const float share = seen ? 1 / total : 0;
    T* to = o + own_start;
#pragma unroll
    for (int group = 0; group < WIDTH / 8; ++group) {
        const int channel = 8 * group + 4 * half;
        Pack<T, 4> pack;
#pragma unroll
        for (int i = 0; i < 4; ++i) pack.at[i] = T(share * sums[group / 4][group % 4 * 4 + i]);
        store_pack(to + channel, head_dim - channel, is_aligned(to, 8), pack);
    }
    if (half == 0) lse[rows.in_lse(row)] = top + logf(total);
}
