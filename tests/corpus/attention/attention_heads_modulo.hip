// op: attention
// types: f16 bf16 f32
// requires: head_dim == 32 or head_dim == 128
// define: D = head_dim
// grid: cdiv(seq_q, 16), heads, batch
// block: 16
constexpr int ROWS = 16, KEYS = 32;

template <typename T, int D>
__global__ void flash(const T* q, const T* k, const T* v, T* o, float* lse,
                      int heads, int kv_heads, int seq_q, int seq_k, float scale, bool causal) {
    __shared__ float keys[KEYS][D], values[KEYS][D];
    const int z = blockIdx.z, head = blockIdx.y, row = blockIdx.x * ROWS + threadIdx.x;
    const int kv_head = head % kv_heads;
    const int seen = causal ? row + 1 + seq_k - seq_q : seq_k;
    const long long start = (((long long)z * seq_q + row) * heads + head) * D;
    float sums[D] = {}, top = -INFINITY, total = 0.f;
    for (int first = 0; first < seq_k; first += KEYS) {
        for (int i = threadIdx.x; i < KEYS * D; i += ROWS) {
            const int key = first + i / D;
            const long long at = (((long long)z * seq_k + key) * kv_heads + kv_head) * D + i % D;
            keys[i / D][i % D] = key < seq_k ? float(k[at]) : 0.f;
            values[i / D][i % D] = key < seq_k ? float(v[at]) : 0.f;
        }
        __syncthreads();
        if (row < seq_q && first < seen) {
            float scores[KEYS], new_top = top;
            for (int j = 0; j < KEYS; ++j) {
                float product = 0.f;
                for (int d = 0; d < D; ++d) product += float(q[start + d]) * keys[j][d];
                scores[j] = first + j < seen ? product * scale : -INFINITY;
                new_top = fmaxf(new_top, scores[j]);
            }
            const float shrink = __expf(top - new_top);
            top = new_top;
            total *= shrink;
            for (int j = 0; j < KEYS; ++j) {
                scores[j] = __expf(scores[j] - top);
                total += scores[j];
            }
            for (int d = 0; d < D; ++d) {
                float sum = sums[d] * shrink;
                for (int j = 0; j < KEYS; ++j) sum += float(T(scores[j])) * values[j][d];
                sums[d] = sum;
            }
        }
        __syncthreads();  // The next tile overwrites this one.
    }
    if (row >= seq_q) return;
    for (int d = 0; d < D; ++d) o[start + d] = T(seen > 0 ? sums[d] / total : 0.f);
    lse[((long long)z * heads + head) * seq_q + row] = top + logf(total);
}
