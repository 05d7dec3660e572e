// op: bnorm
// types: f32 f16 bf16
// grid: c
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
__global__ void bnorm(const T* x, const float* scale, const float* bias, T* y, float* mean, float* rstd, float* running_mean, float* running_var,
                      int n, int c, int spatial, float eps, float momentum) {
    size_t channel = blockIdx.x, count = size_t(n) * spatial;
    auto at = [&](size_t i) { return (i / spatial * c + channel) * spatial + i % spatial; };
    float sum = 0, squares = 0;
    for (size_t i = threadIdx.x; i < count; i += 64) sum += float(x[at(i)]);
    float centre = block_sum(sum) / count;
    for (size_t i = threadIdx.x; i < count; i += 64) squares += (float(x[at(i)]) - centre) * (float(x[at(i)]) - centre);
    squares = block_sum(squares);
    float inverse = rsqrtf(squares / count + eps);
    if (threadIdx.x == 0) {
        mean[channel] = centre, rstd[channel] = inverse;
        running_mean[channel] = (1 - momentum) * running_mean[channel] + momentum * centre;
        running_var[channel] = (1 - momentum) * running_var[channel] + momentum * squares / (count > 1 ? count - 1 : count);
    }
    for (size_t i = threadIdx.x; i < count; i += 64) y[at(i)] = T((float(x[at(i)]) - centre) * inverse * scale[channel] + bias[channel]);
}
