// op: activ
// algorithm: gelu_tanh
// grid: cdiv(count, 256)
// block: 256
__global__ void gelu(const __half* x, __half* y, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const float v = __half2float(x[i]);
    y[i] = __float2half(0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v))));
}
