// Threads past the edge repeat the last element's work, so that many store one same value.

// op: transpose
// types: f64 u8
// grid: cdiv(cols, 8), cdiv(rows, 8)
// block: 8, 8
template <typename T> __global__ void transpose(const T* x, T* y, int rows, int cols) {
    int col = min(int(blockIdx.x * 8 + threadIdx.x), cols - 1), row = min(int(blockIdx.y * 8 + threadIdx.y), rows - 1);
    y[col * rows + row] = __ldg(x + row * cols + col);
}
