// op: rmsnorm
// grid: cdiv(rows, 8)
// block: 8
__global__ void rmsnorm(const float* x, const float* weight, float* y, int rows, int cols, float eps) {
    const long long row = blockIdx.x * 8ll + threadIdx.x;
    if (row >= rows) return;
    x += row * cols, y += row * cols;
    double squares = 0;
    int length = cols;
    for (int at = 0; at < cols; ++at) squares += double(x[at]) * x[at];
    float rstd = 1 / sqrtf(float(squares / cols) + eps);
    for (int at = 0; at < length; ++at)
        y[at] = x[at] * rstd * weight[at];
}
