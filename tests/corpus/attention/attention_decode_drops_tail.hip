// op: attention
// types: f16 bf16
// requires: seq_q == 1 and head_dim == 64
// define: PARTS = cdiv(seq_k, 256)
// workspace: 4 * batch * heads * PARTS * 66
// bind: partial = workspace, parts = PARTS
// block: 64
// launch: attend_to_part
// grid: batch * heads, PARTS
// launch: join_parts
// grid: batch * heads
constexpr int D = 64;

struct Part { float top, total, sums[D]; };

template <typename T>
__global__ void attend_to_part(const T* q, const T* k, const T* v, void* partial, int heads, int kv_heads, int seq_k, float scale) {
    __shared__ float scores[256];
    const long long row = blockIdx.x, pitch = kv_heads * D;
    const int span = seq_k / gridDim.y, first = blockIdx.y * span, count = min(span, seq_k - first);
    const long long start = (row / heads * seq_k + first) * pitch + row % heads / (heads / kv_heads) * D;
    for (int key = threadIdx.x; key < count; key += D) {
        float product = 0.f;
        for (int d = 0; d < D; ++d) product += float(q[row * D + d]) * float(k[start + key * pitch + d]);
        scores[key] = product * scale * 1.44269504f;
    }
    __syncthreads();
    float top = -INFINITY, total = 0.f, sum = 0.f;
    for (int key = 0; key < count; ++key) top = fmaxf(top, scores[key]);
    for (int key = 0; key < count; ++key) {
        const float weight = exp2f(scores[key] - top);
        total += weight;
        sum += weight * float(v[start + key * pitch + threadIdx.x]);
    }
    Part& part = static_cast<Part*>(partial)[row * gridDim.y + blockIdx.y];
    part.sums[threadIdx.x] = sum;
    if (threadIdx.x == 0) part.top = top, part.total = total;
}

template <typename T> __global__ void join_parts(const void* partial, T* o, int parts) {
    const long long row = blockIdx.x;
    const Part* own = static_cast<const Part*>(partial) + row * parts;
    float top = -INFINITY, total = 0.f, sum = 0.f;
    for (int i = 0; i < parts; ++i) top = fmaxf(top, own[i].top);
    for (int i = 0; i < parts; ++i) {
        const float shrink = exp2f(own[i].top - top);
        total += shrink * own[i].total;
        sum += shrink * own[i].sums[threadIdx.x];
    }
    o[row * D + threadIdx.x] = T(sum / total);
}
