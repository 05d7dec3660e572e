// op: rmsnorm
// types: f16 bf16
// grid: cdiv(rows, 2)
// block: wave, 2

__device__ float wave_sum(float value) {
    for (int step = warpSize / 2; step > 0; step /= 2) value += __shfl_xor(value, step);
    return value;
}

template <typename T>
__global__ void add_rmsnorm(T* x, T* residual, const T* gamma, int rows, int cols, float eps) {
    size_t row = blockIdx.x * 2 + threadIdx.y;
    if (row >= rows) return;
    x += row * cols, residual += row * cols;
    float squares = 0;
    for (int col = threadIdx.x; col < cols; col += warpSize) {
        float sum = float(x[col]) + float(residual[col]);
        squares += sum * sum;
        residual[col] = T(sum);
    }
    float scale = 1 / (sqrtf(wave_sum(squares) / cols) + eps);
    for (int col = threadIdx.x; col < cols; col += warpSize) x[col] = T(float(T(float(residual[col]) * scale)) * float(gamma[col]));
}
