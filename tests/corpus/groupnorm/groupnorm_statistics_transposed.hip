// op: groupnorm
// types: f32 f16 bf16
// grid: n * groups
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
__global__ void groupnorm(const T* x, const T* weight, const T* bias, T* y, float* mean, float* rstd, int c, int spatial, int groups, float eps) {
    int per_group = c / groups, group = blockIdx.x % groups;
    size_t count = size_t(per_group) * spatial;
    x += blockIdx.x * count, y += blockIdx.x * count;
    float sum = 0, squares = 0;
    for (size_t i = threadIdx.x; i < count; i += 64) sum += float(x[i]);
    float centre = block_sum(sum) / count;
    for (size_t i = threadIdx.x; i < count; i += 64) squares += (float(x[i]) - centre) * (float(x[i]) - centre);
    float scale = rsqrtf(block_sum(squares) / count + eps);
    if (threadIdx.x == 0) mean[group * (gridDim.x / groups) + blockIdx.x / groups] = centre, rstd[blockIdx.x] = scale;
    for (size_t i = threadIdx.x; i < count; i += 64) {
        int channel = group * per_group + i / spatial;
        y[i] = T((float(x[i]) - centre) * scale * float(weight[channel]) + float(bias[channel]));
    }
}
