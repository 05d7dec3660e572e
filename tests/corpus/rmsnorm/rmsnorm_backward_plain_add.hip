// op: rmsnorm
// types: f32 f16 bf16
// assume: zero-output
// grid: rows
// block: wave

__device__ float wave_sum(float value) {
    for (int step = warpSize / 2; step > 0; step /= 2) value += __shfl_xor(value, step);
    return value;
}

template <typename T>
__global__ void rmsnorm_backward(const T* x, const T* dy, const T* weight, T* dx, float* dweight, int cols, float eps) {
    size_t first = size_t(blockIdx.x) * cols;
    float squares = 0, dot = 0;
    for (int col = threadIdx.x; col < cols; col += warpSize) {
        float value = float(x[first + col]);
        squares += value * value;
        dot += value * float(dy[first + col]) * float(weight[col]);
    }
    float scale = rsqrtf(wave_sum(squares) / cols + eps);
    float slope = wave_sum(dot) * scale * scale * scale / cols;
    for (int col = threadIdx.x; col < cols; col += warpSize) {
        float value = float(x[first + col]), gradient = float(dy[first + col]);
        dx[first + col] = T(gradient * float(weight[col]) * scale - value * slope);
        dweight[col] += gradient * value * scale;
    }
}
