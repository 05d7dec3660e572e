// op: activ
// types: bf16
// algorithm: leaky_relu
// bind: slope = alpha
// grid: cdiv(count, 256)
// block: 256
template <typename T> __global__ void leaky_backward(const T* dy, const T* y, T* dx, int count, float slope) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) dx[i] = float(y[i]) >= 0.0f ? dy[i] : T(slope * float(dy[i]));
}
