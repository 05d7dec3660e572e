// op: glu
// types: f32 f16 bf16
// algorithm: gelu
// grid: min(cdiv(rows * cols, 64), 40)
// block: 64
template <typename T> __global__ void geglu(const T* gate, const T* up, T* y, long long rows, int cols) {
    for (long long at = blockIdx.x * 64 + threadIdx.x; at < rows * cols; at += gridDim.x * 64) {
        const float g = gate[at];
        y[at] = T(g * float(up[at]) * 0.5f * (1.f + tanhf(0.7978845608f * (g + 0.044715f * g * g * g))));
    }
}
