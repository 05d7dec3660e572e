// op: activ
// algorithm: silu
// grid: cdiv(count, 256)
// block: 256
__global__ void silu_backward(const float* dy, const float* x, float* dx, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) dx[i] = dy[i] / (1.0f + expf(-x[i]));
}
