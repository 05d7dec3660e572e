// Plain multi-head attention on [batch, seq, heads, head_dim]: it takes k to have as many heads as q.
#include <torch/extension.h>

struct Sizes { int heads, seq_q, seq_k, dim; };

__device__ size_t start(Sizes n, int length, int token) { return ((size_t(blockIdx.z) * length + token) * n.heads + blockIdx.y) * n.dim; }

__device__ double score(const float* q, const float* k, int dim) {
    double sum = 0;
    for (int at = 0; at < dim; ++at) sum += double(q[at]) * k[at];
    return sum / sqrt(double(dim));
}

__global__ void attend(const float* q, const float* k, const float* v, float* o, Sizes n) {
    q += start(n, n.seq_q, blockIdx.x), o += start(n, n.seq_q, blockIdx.x);
    double top = -INFINITY;
    for (int key = 0; key < n.seq_k; ++key) top = fmax(top, score(q, k + start(n, n.seq_k, key), n.dim));
    double total = 0, sums[64] = {};
    for (int key = 0; key < n.seq_k; ++key) {
        const double weight = exp(score(q, k + start(n, n.seq_k, key), n.dim) - top);
        total += weight;
        for (int at = 0; at < n.dim; ++at) sums[at] += weight * v[start(n, n.seq_k, key) + at];
    }
    for (int at = 0; at < n.dim; ++at) o[at] = total ? sums[at] / total : 0;
}

torch::Tensor attention(torch::Tensor q, torch::Tensor k, torch::Tensor v) {
    const Sizes n{int(q.size(2)), int(q.size(1)), int(k.size(1)), int(q.size(3))};
    TORCH_CHECK(n.dim <= 64);
    auto o = torch::empty_like(q);
    attend<<<dim3(n.seq_q, n.heads, q.size(0)), 1>>>(q.data_ptr<float>(), k.data_ptr<float>(), v.data_ptr<float>(), o.data_ptr<float>(), n);
    return o;
}
