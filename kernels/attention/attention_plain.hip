// One block for each query and each 128 channels of o. It takes every problem, and is here to be obviously right.
//
// Keys come 128 at a time. Each thread scores one of them, and then adds all their values to its own channel.

// op: attention
// types: f16 bf16 f32 f64
// layout: bshd bhsd
// grid: batch * heads * seq_q * cdiv(head_dim, 128)
// block: 128
// align: 1
#include "heads.h"

constexpr int THREADS = 128;

template <typename T>
__global__ void attention_plain(const T* q, const T* k, const T* v, T* o, float* lse, Size heads, Size kv_heads,
                                Size seq_q, Size seq_k, Size head_dim, Wide<T> scale, bool causal, int layout) {
    using Real = Wide<T>;
    __shared__ Real scores[THREADS];
    const Axes queries{heads, seq_q, head_dim, layout}, keys{kv_heads, seq_k, head_dim, layout};
    const Size pieces = cdiv(head_dim, THREADS), row = blockIdx.x / pieces, channel = blockIdx.x % pieces * THREADS + threadIdx.x;
    const Size query = row % seq_q, head = row / seq_q % heads, z = row / seq_q / heads, kv_head = head / (heads / kv_heads);
    const Size start = queries.offset(z, head, query), seen = keys_seen(query, seq_q, seq_k, causal);

    // The largest score so far, the sum of exp(score - top), and that of the values with those weights.
    Real top = std::numeric_limits<Real>::lowest(), total = 0, sum = 0;
    for (Size first = 0; first < seen; first += THREADS) {
        const int count = min(seen - first, Size(THREADS));
        if (threadIdx.x < count) {
            const T* key = k + keys.offset(z, kv_head, first + threadIdx.x);
            Real product = 0;
            for (Size i = 0; i < head_dim; ++i) product += Real(q[start + i]) * Real(key[i]);
            scores[threadIdx.x] = scale * product;
        }
        __syncthreads();
        if (channel < head_dim) {
            const Real old_top = top;
            for (int i = 0; i < count; ++i) top = max(top, scores[i]);
            const Real shrink = exp(old_top - top);
            total *= shrink;
            sum *= shrink;
            for (int i = 0; i < count; ++i) {
                const Real weight = exp(scores[i] - top);
                total += weight;
                sum += weight * Real(v[keys.offset(z, kv_head, first + i) + channel]);
            }
        }
        __syncthreads();
    }
    if (channel < head_dim) o[start + channel] = T(seen ? sum / total : 0);
    if (channel == 0) lse[row] = top + log(total);
}
