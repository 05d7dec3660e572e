// op: activ
// algorithm: gelu_tanh
// grid: cdiv(count, 256)
// block: 256
__global__ void gelu_backward(float* dx, const float* x, const float* dy, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const float v = x[i], scale = sqrtf(2.0f / 3.14159265f), angle = scale * (v + 0.044715f * v * v * v);
    const float sech = 1.0f / coshf(angle);
    dx[i] = dy[i] * (0.5f * (1.0f + tanhf(angle)) + 0.5f * v * sech * sech * scale * (1.0f + 0.134145f * v * v));
}
