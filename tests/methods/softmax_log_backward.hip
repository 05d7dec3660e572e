// op: softmax
// algorithm: log
// types: f32 f16
// grid: outer
// block: wave
template <typename T> __global__ void gradient(const T* y, const T* dy, T* dx, int length) {
    size_t start = size_t(blockIdx.x) * length;
    float sum = 0;
    for (int i = threadIdx.x; i < length; i += warpSize) sum += float(dy[start + i]);
    for (int bits = warpSize / 2; bits > 0; bits /= 2) sum += __shfl_xor(sum, bits);
    for (int i = threadIdx.x; i < length; i += warpSize)
        dx[start + i] = T(float(dy[start + i]) - expf(float(y[start + i])) * sum);
}
