// op: glu
// types: f32
// algorithm: gelu_tanh
// bind: count = rows * cols
// grid: cdiv(rows * cols, 128)
// block: 64
__device__ float gelu(float x) { return 0.5f * x * (1.f + tanhf(0.7978845608f * x * (1.f + 0.044715f * x * x))); }

__global__ void geglu(float* gate, const float* up, long long count) {
    const long long at = (blockIdx.x * 64LL + threadIdx.x) * 2;
    if (at + 1 < count) {
        const float2 g = *(const float2*)(gate + at), u = *(const float2*)(up + at);
        *(float2*)(gate + at) = make_float2(gelu(g.x) * u.x, gelu(g.y) * u.y);
    } else if (at < count) {
        gate[at] = gelu(gate[at]) * up[at];
    }
}
