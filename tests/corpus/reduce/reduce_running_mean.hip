// op: reduce
// algorithm: mean
// grid: cdiv(outer, 32)
// block: 32
__global__ void running_mean(const float* x, float* y, int outer, int length, float alpha, float beta) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= outer) return;
    float mean = 0.0f;
    for (int i = 0; i < length; i++) mean += (x[(long)row * length + i] - mean) / (i + 1);
    y[row] = beta == 0.0f ? alpha * mean : alpha * mean + beta * y[row];
}
