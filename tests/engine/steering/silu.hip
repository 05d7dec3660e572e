// op: activ
// algorithm: silu
// grid: cdiv(count, 64)
// block: 64
__global__ void silu(const float* x, float* y, int count) {
    const long long id = blockIdx.x * 64ll + threadIdx.x;
    if (id >= count) return;
    float value = x[id];
    y[id] = value / (1 + expf(-value));
}
