// op: bnorm
// types: f32 f16 bf16
// grid: c
// block: wave

__device__ float wave_sum(float value) {
    for (int step = warpSize / 2; step > 0; step /= 2) value += __shfl_xor(value, step);
    return value;
}

template <typename T>
__global__ void bnorm_backward(const T* x, const T* dy, const float* scale, const float* mean, const float* rstd, T* dx, float* dscale, float* dbias,
                               int n, int c, int spatial) {
    size_t channel = blockIdx.x, count = size_t(n) * spatial;
    auto at = [&](size_t i) { return (i / spatial * c + channel) * spatial + i % spatial; };
    float sum = 0, dot = 0;
    for (size_t i = threadIdx.x; i < count; i += warpSize) {
        sum += float(dy[at(i)]);
        dot += float(dy[at(i)]) * float(x[at(i)]);
    }
    sum = wave_sum(sum);
    dot = (wave_sum(dot) - mean[channel] * sum) * rstd[channel];
    if (threadIdx.x == 0) dscale[channel] = dot, dbias[channel] = sum;
    float factor = scale[channel] * rstd[channel], slope = factor * dot * rstd[channel] / count;
    float shift = slope * mean[channel] - factor * sum / count;
    for (size_t i = threadIdx.x; i < count; i += warpSize) dx[at(i)] = T(factor * float(dy[at(i)]) - slope * float(x[at(i)]) + shift);
}
