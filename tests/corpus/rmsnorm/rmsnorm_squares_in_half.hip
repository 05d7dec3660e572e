// op: rmsnorm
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
__global__ void rmsnorm(const T* x, const T* weight, T* y, float* rstd, int cols, float eps) {
    size_t first = size_t(blockIdx.x) * cols;
    float squares = 0;
    for (int col = threadIdx.x; col < cols; col += 64) squares += float(T(float(x[first + col]) * float(x[first + col])));
    float scale = rsqrtf(block_sum(squares) / cols + eps);
    if (threadIdx.x == 0) rstd[blockIdx.x] = scale;
    for (int col = threadIdx.x; col < cols; col += 64) y[first + col] = T(float(x[first + col]) * scale * float(weight[col]));
}
