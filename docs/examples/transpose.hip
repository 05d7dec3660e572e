// op: transpose
// grid: cdiv(cols, 32), cdiv(rows, 32)
// block: 32, 8
__global__ void transpose(const float* x, float* y, int rows, int cols) {
    __shared__ float tile[32][33];
    int top = blockIdx.y * 32, left = blockIdx.x * 32, t = threadIdx.x;
    for (int i = threadIdx.y; i < 32; i += 8)
        if (top + i < rows && left + t < cols) tile[i][t] = x[(top + i) * cols + left + t];
    for (int i = threadIdx.y; i < 32; i += 8)
        if (left + i < cols && top + t < cols) y[(left + i) * rows + top + t] = tile[t][i];
}
