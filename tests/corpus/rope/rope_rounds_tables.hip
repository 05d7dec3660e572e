// op: rope
// types: f32 f16 bf16
// algorithm: interleaved
// grid: cdiv(tokens * heads * head_dim, 64)
// block: 64
template <typename T>
__global__ void gptj(const T* x, T* y, const float* cos, const float* sin, long long tokens, int heads, int head_dim) {
    const long long at = blockIdx.x * 64LL + threadIdx.x;
    if (at >= tokens * heads * head_dim) return;
    const long long entry = at / head_dim / heads * (head_dim / 2) + at % head_dim / 2;
    const float partner = at % 2 == 0 ? -float(x[at + 1]) : float(x[at - 1]);
    y[at] = T(fmaf(partner, float(T(sin[entry])), float(x[at]) * float(T(cos[entry]))));
}
