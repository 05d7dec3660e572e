// One wave for each row. It forgets to store the sum.

// op: add_rmsnorm
// types: f16 bf16
// grid: rows
// block: wave
template <typename T> __global__ void add_rmsnorm(const T* x, T* residual, const T* weight, T* y, int cols, float eps) {
    size_t row = size_t(blockIdx.x) * cols;
    auto total = [&](int i) { return float(T(float(x[row + i]) + float(residual[row + i]))); };
    float sum = 0;
    for (int i = threadIdx.x; i < cols; i += warpSize) sum += total(i) * total(i);
    for (int apart = warpSize / 2; apart > 0; apart /= 2) sum += __shfl_xor(sum, apart);
    float rstd = rsqrtf(sum / cols + eps);
    for (int i = threadIdx.x; i < cols; i += warpSize) y[row + i] = T(total(i) * rstd * float(weight[i]));
}
