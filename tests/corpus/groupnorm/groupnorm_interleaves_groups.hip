// op: groupnorm
// types: f32 f16 bf16
// layout: nhwc
// workspace: 8 * n * groups
// bind: sums = workspace
// block: 64
// launch: clear
// grid: cdiv(2 * n * groups, 64)
// launch: add_up
// grid: cdiv(n * c, 64)
// launch: normalise
// grid: cdiv(n * spatial * c, 64)

__global__ void clear(float* sums, int n, int groups) {
    int id = blockIdx.x * 64 + threadIdx.x;
    if (id < 2 * n * groups) sums[id] = 0;
}

template <typename T> __global__ void add_up(const T* x, float* sums, int n, int c, int spatial, int groups) {
    int id = blockIdx.x * 64 + threadIdx.x, image = id / c, channel = id % c;
    if (image >= n) return;
    float sum = 0, squares = 0;
    for (size_t pixel = 0; pixel < spatial; ++pixel) {
        float value = float(x[(size_t(image) * spatial + pixel) * c + channel]);
        sum += value;
        squares += value * value;
    }
    int group = image * groups + channel % groups;
    atomicAdd(&sums[2 * group], sum);
    atomicAdd(&sums[2 * group + 1], squares);
}

template <typename T>
__global__ void normalise(const T* x, const float* sums, const float* gamma, const float* beta, T* y, int n, int c, int spatial, int groups, float eps) {
    size_t at = size_t(blockIdx.x) * 64 + threadIdx.x, image = at / c / spatial;
    if (image >= n) return;
    int channel = at % c, group = image * groups + channel % groups;
    float count = float(c / groups) * spatial, centre = sums[2 * group] / count;
    float scale = rsqrtf(sums[2 * group + 1] / count - centre * centre + eps);
    y[at] = T((float(x[at]) - centre) * scale * gamma[channel] + beta[channel]);
}
