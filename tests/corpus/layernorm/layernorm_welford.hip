// op: layernorm
// types: f32 f16 bf16
// grid: rows
// block: wave

template <typename T>
__global__ void layernorm(const T* x, const float* weight, const float* bias, T* y, float* mean, float* rstd, int cols, float eps) {
    size_t first = size_t(blockIdx.x) * cols;
    float count = 0, centre = 0, squares = 0;
    for (int col = threadIdx.x; col < cols; col += warpSize) {
        float value = float(x[first + col]), delta = value - centre;
        count += 1;
        centre += delta / count;
        squares += delta * (value - centre);
    }
    for (int step = warpSize / 2; step > 0; step /= 2) {
        float other = __shfl_xor(count, step), delta = __shfl_xor(centre, step) - centre;
        float share = other / fmaxf(count + other, 1);
        squares += __shfl_xor(squares, step) + delta * delta * count * share;
        centre += delta * share;
        count += other;
    }
    float scale = rsqrtf(squares / cols + eps);
    if (threadIdx.x == 0) mean[blockIdx.x] = centre, rstd[blockIdx.x] = scale;
    for (int col = threadIdx.x; col < cols; col += warpSize)
        y[first + col] = T((float(x[first + col]) - centre) * scale * weight[col] + bias[col]);
}
