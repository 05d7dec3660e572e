// Edge tiles are left unset in shared memory. What is computed from them is never stored.

// op: gemm
// types: f16
// grid: cdiv(n, 8), cdiv(m, 8)
// block: 8, 8
template <typename T> __global__ void gemm(const T* a, const T* b, T* c, int m, int n, int k) {
    __shared__ T left[8][8], right[8][8];
    int tx = threadIdx.x, ty = threadIdx.y, col = blockIdx.x * 8 + tx, row = blockIdx.y * 8 + ty;
    double sum = 0;
    for (int step = 0; step < k; step += 8) {
        if (row < m && step + tx < k) left[ty][tx] = a[row * k + step + tx];
        if (col < n && step + ty < k) right[ty][tx] = b[(step + ty) * n + col];
        __syncthreads();
        for (int i = 0; i < min(8, k - step); ++i) sum += double(float(left[ty][i])) * float(right[i][tx]);
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = T(sum);
}
