// op: bnorm
// types: f32 f16 bf16
// algorithm: inference
// layout: nhwc
// grid: cdiv(n * spatial * c, 128)
// block: 128

template <typename T>
__global__ void bnorm(T* x, const T* weight, const T* bias, const float* running_mean, const float* running_var, int n, int c, int spatial, float eps) {
    size_t at = size_t(blockIdx.x) * 128 + threadIdx.x, channel = at % c;
    if (at >= size_t(n) * spatial * c) return;
    float factor = float(weight[channel]) / sqrtf(fmaxf(running_var[channel], eps));
    x[at] = T(float(x[at]) * factor + (float(bias[channel]) - running_mean[channel] * factor));
}
