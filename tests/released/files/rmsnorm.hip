// One wave for each row, summing in f32.

// op: rmsnorm
// types: f32 f16 bf16
// grid: rows
// block: wave
template <typename T> __global__ void rmsnorm(const T* x, const T* weight, T* y, int cols, float eps) {
    __shared__ float scale;
    x += size_t(blockIdx.x) * cols, y += size_t(blockIdx.x) * cols;
    float sum = 0;
    for (int i = threadIdx.x; i < cols; i += warpSize) sum += float(x[i]) * float(x[i]);
    for (int apart = warpSize / 2; apart > 0; apart /= 2) sum += __shfl_down(sum, apart);
    if (threadIdx.x == 0) scale = rsqrtf(sum / cols + eps);
    __syncthreads();
    for (int i = threadIdx.x; i < cols; i += warpSize) y[i] = T(float(x[i]) * scale * float(weight[i]));
}
