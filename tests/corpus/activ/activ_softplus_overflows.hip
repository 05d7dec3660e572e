// op: activ
// algorithm: softplus
// grid: min(cdiv(count, 128), 64)
// block: 128
__global__ void softplus(const float* x, float* y, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        y[i] = log1pf(expf(x[i]));
}
