// op: layernorm
// types: f32 f16 bf16
// grid: rows
// block: 64

__device__ float block_sum(float value) {
    __shared__ float parts[64];
    parts[threadIdx.x] = value;
    __syncthreads();
    for (int half = 32; half > 0; half /= 2) {
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
        __syncthreads();
    }
    float total = parts[0];
    __syncthreads();
    return total;
}

template <typename T>
__global__ void layernorm(const T* x, const T* gamma, const T* beta, T* y, int cols, float eps) {
    size_t first = size_t(blockIdx.x) * cols;
    float sum = 0, squares = 0;
    for (int col = threadIdx.x; col < cols; col += 64) {
        float value = float(x[first + col]);
        sum += value;
        squares += value * value;
    }
    float centre = block_sum(sum) / cols;
    float scale = rsqrtf(fmaxf(block_sum(squares) / cols - centre * centre, 0) + eps);
    for (int col = threadIdx.x; col < cols; col += 64) {
        float factor = scale * float(gamma[col]);
        y[first + col] = T(float(x[first + col]) * factor + (float(beta[col]) - centre * factor));
    }
}
