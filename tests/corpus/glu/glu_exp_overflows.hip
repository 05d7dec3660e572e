// op: glu
// types: f32 f16 bf16
// grid: rows
// block: 128
template <typename T> __global__ void swiglu(const T* x, T* y, int cols) {
    const long long row = blockIdx.x;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) {
        const float gate = x[row * 2 * cols + col], up = x[row * 2 * cols + cols + col];
        const T activated = T(gate * __expf(gate) / (1.f + __expf(gate)));
        y[row * cols + col] = T(float(activated) * up);
    }
}
