// op: rope
// types: f32 f16 bf16
// grid: tokens
// block: 128
template <typename T>
__global__ void neox(T* x, const float* cos, const float* sin, const long long* positions, int heads, int head_dim) {
    const long long token = blockIdx.x;
    const int pairs = head_dim / 2;
    const long long row = positions[token] * pairs;
    for (int id = threadIdx.x; id < heads * pairs; id += blockDim.x) {
        const int pair = id % pairs;
        T* head = x + (token * heads + id / pairs) * head_dim;
        const float a = head[pair], b = head[pairs + pair];
        head[pair] = T(a * cos[row + pair] - b * sin[row + pair]);
        head[pairs + pair] = T(b * cos[row + pair] + float(head[pair]) * sin[row + pair]);
    }
}
