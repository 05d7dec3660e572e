// op: layernorm
// types: f32 f16 bf16
// launch: input_gradient
// grid: rows
// block: wave
// launch: parameter_gradients
// grid: cdiv(cols, 32)
// block: 32

__device__ float wave_sum(float value) {
    for (int step = warpSize / 2; step > 0; step /= 2) value += __shfl_xor(value, step);
    return value;
}

template <typename T>
__global__ void input_gradient(const T* x, const T* dy, const T* weight, const float* mean, const float* rstd, T* dx, int cols) {
    size_t row = blockIdx.x, first = row * cols;
    float sum = 0, dot = 0;
    for (int col = threadIdx.x; col < cols; col += warpSize) {
        float gradient = float(dy[first + col]) * float(weight[col]);
        sum += gradient;
        dot += gradient * (float(x[first + col]) - mean[row]);
    }
    float shift = wave_sum(sum) / cols, slope = wave_sum(dot) / cols * rstd[row] * rstd[row];
    for (int col = threadIdx.x; col < cols; col += warpSize)
        dx[first + col] = T((float(dy[first + col]) * float(weight[col]) - shift - (float(x[first + col]) - mean[row]) * slope) * rstd[row]);
}

template <typename T>
__global__ void parameter_gradients(const T* x, const T* dy, const float* mean, const float* rstd, T* dweight, T* dbias, int rows, int cols) {
    int col = blockIdx.x * 32 + threadIdx.x;
    if (col >= cols) return;
    float weighted = 0, plain = 0;
    for (size_t row = 0; row < rows; ++row) {
        float gradient = float(dy[row * cols + col]);
        weighted += gradient * (float(x[row * cols + col]) - mean[row]) * rstd[row];
        plain += gradient;
    }
    dweight[col] = T(weighted), dbias[col] = T(plain);
}
