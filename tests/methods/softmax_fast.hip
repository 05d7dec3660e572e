// No maximum, as declared; the sum meets in shared memory by atomics.

// op: softmax
// algorithm: fast
// types: f32 f16
// grid: outer
// block: 64
template <typename T> __global__ void softmax(const T* x, T* y, int length) {
    __shared__ float total;
    x += size_t(blockIdx.x) * length, y += size_t(blockIdx.x) * length;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    float sum = 0;
    for (int i = threadIdx.x; i < length; i += 64) sum += __expf(float(x[i]));
    atomicAdd(&total, sum);
    __syncthreads();
    for (int i = threadIdx.x; i < length; i += 64) y[i] = T(__fdividef(__expf(float(x[i])), total));
}
