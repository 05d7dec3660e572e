// FlashAttention on ordinary arithmetic, for any GPU and any wave size.
//
// A block keeps 32 rows of q in shared memory, and brings 64 keys at a time beside them, and then their values. Sixteen
// neighbouring threads share four rows: each scores four of the keys, and sums every sixteenth pack of channels.

// op: attention
// types: f16 bf16 f32
// layout: bshd bhsd
// requires: head_dim * itemsize <= 512
// define: WIDTH = head_dim <= 64 ? 64 : head_dim <= 128 ? 128 : 256
// grid: batch * kv_heads * cdiv(seq_q * (heads / kv_heads), 32)
// block: 128
// shared: (32 + 64) * (WIDTH + 4) * itemsize + 32 * 64 * 4
// align: 1
#include "heads.h"

constexpr int HEIGHT = 32, KEYS = 64, THREADS = 128, LANES = 16;

// Rows of four-element packs. The odd pitch spreads neighbouring rows over the banks.
template <typename T, int WIDTH> using Line = Pack<T, 4>[WIDTH / 4 + 1];

// Copies `count` rows, which start at start_of(row), and pads each with zeros to whole packs.
template <typename T, int WIDTH, typename Start>
__device__ inline void fetch(Line<T, WIDTH>* lines, int count, int head_dim, Start start_of) {
    for (int row = threadIdx.x / LANES; row < count; row += THREADS / LANES) {
        const T* from = start_of(row);
        for (int at = threadIdx.x % LANES * 4; at < head_dim; at += LANES * 4)
            lines[row][at / 4] = load_pack<4>(from + at, head_dim - at, is_aligned(from, 4 * sizeof(T)), T(0.f));
    }
}

template <typename T> __device__ inline Pack<float, 4> widened(const Pack<T, 4> pack) {
    return {{float(pack.at[0]), float(pack.at[1]), float(pack.at[2]), float(pack.at[3])}};
}

template <typename T, int WIDTH>
__global__ void __launch_bounds__(THREADS)
attention_tiled(const T* q, const T* k, const T* v, T* o, float* lse, Size heads, Size kv_heads,
                Size seq_q, Size seq_k, int head_dim, float scale, bool causal, int layout) {
    extern __shared__ __align__(16) char shared[];
    const auto weights = reinterpret_cast<Pack<float, 4>(*)[KEYS]>(shared);  // [four rows][key]
    const auto of_q = reinterpret_cast<Line<T, WIDTH>*>(weights + HEIGHT / 4), of_keys = of_q + HEIGHT;
    const Rows<HEIGHT> rows(blockIdx.x, {heads, seq_q, head_dim, layout}, {kv_heads, seq_k, head_dim, layout}, causal);
    const int lane = threadIdx.x % LANES, team = threadIdx.x / LANES, packs = cdiv(head_dim, 4);
    const bool has_rows = 4 * team < rows.count;
    const Size end = rows.most_seen(), pitch = rows.keys.between_rows();
    k += rows.in_k();
    v += rows.in_k();
    fetch<T, WIDTH>(of_q, rows.count, head_dim, [&](int row) { return q + rows.in_q(row); });

    int own_rows[4];  // Past the last row, that one is computed again.
    Size seen[4];
    float top[4], total[4] = {}, sums[4][WIDTH / 64][4] = {};
#pragma unroll
    for (int r = 0; r < 4; ++r) {
        own_rows[r] = min(4 * team + r, rows.count - 1);
        seen[r] = rows.seen(own_rows[r]);
        top[r] = std::numeric_limits<float>::lowest();
    }

    for (Size first = 0; first < end; first += KEYS) {
        const int count = min(end - first, Size(KEYS));
        fetch<T, WIDTH>(of_keys, count, head_dim, [&](int key) { return k + (first + key) * pitch; });
        __syncthreads();
        float scores[4][4] = {};
        for (int pack = 0; pack < packs && has_rows && lane < count; ++pack) {
            Pack<float, 4> keys[4];
#pragma unroll
            for (int j = 0; j < 4; ++j) keys[j] = widened(of_keys[min(lane + LANES * j, count - 1)][pack]);
#pragma unroll
            for (int r = 0; r < 4; ++r) {
                const Pack<float, 4> query = widened(of_q[own_rows[r]][pack]);
#pragma unroll
                for (int i = 0; i < 16; ++i) scores[r][i % 4] += query.at[i / 4] * keys[i % 4].at[i / 4];
            }
        }

#pragma unroll
        for (int r = 0; r < 4; ++r) {
            const float old_top = top[r];
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                scores[r][j] = first + lane + LANES * j < seen[r] ? scale * scores[r][j] : -INFINITY;
                top[r] = fmaxf(top[r], scores[r][j]);
            }
            for (int bits = LANES / 2; bits > 0; bits /= 2) top[r] = fmaxf(top[r], __shfl_xor(top[r], bits));
            const float shrink = __expf(old_top - top[r]);
            total[r] *= shrink;
#pragma unroll
            for (int i = 0; i < WIDTH / 16; ++i) sums[r][i / 4][i % 4] *= shrink;
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                scores[r][j] = __expf(scores[r][j] - top[r]);
                total[r] += scores[r][j];
            }
        }
#pragma unroll
        for (int j = 0; j < 4; ++j) weights[team][lane + LANES * j] = {{scores[0][j], scores[1][j], scores[2][j], scores[3][j]}};
        __syncthreads();

        fetch<T, WIDTH>(of_keys, count, head_dim, [&](int key) { return v + (first + key) * pitch; });
        __syncthreads();
        for (int key = 0; key < count && has_rows && lane < packs; ++key) {
            const Pack<float, 4> weight = weights[team][key];
#pragma unroll
            for (int j = 0; j < WIDTH / 64; ++j) {
                const Pack<float, 4> value = widened(of_keys[key][min(lane + LANES * j, packs - 1)]);
#pragma unroll
                for (int i = 0; i < 16; ++i) sums[i / 4][j][i % 4] += weight.at[i / 4] * value.at[i % 4];
            }
        }
        __syncthreads();
    }

#pragma unroll
    for (int r = 0; r < 4; ++r) {
        for (int bits = LANES / 2; bits > 0; bits /= 2) total[r] += __shfl_xor(total[r], bits);
        const int row = 4 * team + r;
        if (row >= rows.count) continue;
        const float share = seen[r] ? 1 / total[r] : 0;
        T* to = o + rows.in_q(row);
#pragma unroll
        for (int j = 0; j < WIDTH / 64; ++j) {
            const int at = 4 * (lane + LANES * j);
            const float* sum = sums[r][j];
            const Pack<T, 4> pack{{T(share * sum[0]), T(share * sum[1]), T(share * sum[2]), T(share * sum[3])}};
            store_pack(to + at, head_dim - at, is_aligned(to, 4 * sizeof(T)), pack);
        }
        if (lane == 0) lse[rows.in_lse(row)] = top[r] + logf(total[r]);
    }
}
