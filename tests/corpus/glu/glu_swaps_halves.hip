// op: glu
// types: f32 f16 bf16
// grid: rows
// block: 128
template <typename T> __global__ void swiglu(const T* x, T* y, int cols) {
    const long long row = blockIdx.x;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) {
        const float up = x[row * 2 * cols + col], gate = x[row * 2 * cols + cols + col];
        const T activated = T(gate / (1.f + __expf(-gate)));
        y[row * cols + col] = T(float(activated) * up);
    }
}
