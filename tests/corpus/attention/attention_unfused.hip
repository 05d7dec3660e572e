// op: attention
// types: f32 f16 bf16
// layout: bhsd
// workspace: 4 * batch * heads * seq_q * seq_k
// bind: scores = workspace
// block: 32
// launch: multiply_keys
// grid: batch * heads * seq_q
// launch: normalise
// grid: cdiv(batch * heads * seq_q, 32)
// launch: multiply_values
// grid: batch * heads * seq_q
template <typename T>
__global__ void multiply_keys(const T* q, const T* k, float* scores, int seq_q, int seq_k, int head_dim) {
    const long long row = blockIdx.x, head = row / seq_q;
    const float scale = rsqrtf(head_dim);
    for (int key = threadIdx.x; key < seq_k; key += blockDim.x) {
        float sum = 0.f;
        for (int d = 0; d < head_dim; ++d) {
            const T scaled = T(float(q[row * head_dim + d]) * scale);
            sum += float(scaled) * float(k[(head * seq_k + key) * head_dim + d]);
        }
        scores[row * seq_k + key] = sum;
    }
}

__global__ void normalise(float* scores, int batch, int heads, int seq_q, int seq_k) {
    const long long row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= batch * heads * seq_q) return;
    float* own = scores + row * seq_k;
    float top = -INFINITY, total = 0.f;
    for (int key = 0; key < seq_k; ++key) top = fmaxf(top, own[key]);
    for (int key = 0; key < seq_k; ++key) total += expf(own[key] - top);
    for (int key = 0; key < seq_k; ++key) own[key] = expf(own[key] - top) / total;
}

template <typename T>
__global__ void multiply_values(const float* scores, const T* v, T* o, int seq_q, int seq_k, int head_dim) {
    const long long row = blockIdx.x, head = row / seq_q;
    for (int d = threadIdx.x; d < head_dim; d += blockDim.x) {
        float sum = 0.f;
        for (int key = 0; key < seq_k; ++key)
            sum += float(T(scores[row * seq_k + key])) * float(v[(head * seq_k + key) * head_dim + d]);
        o[row * head_dim + d] = T(sum);
    }
}
