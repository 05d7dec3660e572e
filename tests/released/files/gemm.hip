// op: gemm
// define: TILE = 16 | 8 | 32
// grid: cdiv(n, TILE), cdiv(m, TILE)
// block: TILE, TILE
template <int TILE> __global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, col = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
    float sum = 0;
    for (int step = 0; step < k; step += TILE) {
        left[y][x] = row < m && step + x < k ? a[row * k + step + x] : 0;
        right[y][x] = col < n && step + y < k ? b[(step + y) * n + col] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; ++i) sum += left[y][i] * right[i][x];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = sum;
}
