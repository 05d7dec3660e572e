// op: normalize
// grid: rows
// block: 1
__global__ void normalize_backward(const float* dy, const float* x, const float* norm, float* dx, int cols) {
    const long first = (long)blockIdx.x * cols;
    const float scale = 1 / norm[blockIdx.x];
    float dot = 0;
    for (long i = first; i < first + cols; i++) dot += dy[i] * x[i] * scale;
    for (long i = first; i < first + cols; i++) dx[i] = (dy[i] - x[i] * scale * dot) * scale;
}
