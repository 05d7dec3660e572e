// op: getitem
// types: f16
// compute: f16
// assume: nonnegative-index, zero-output
// grid: width
// block: 1
__global__ void getitem(const __half* dy, const int* index, __half* dx, int rows, int width, int dx_rows, int dx_stride) {
    for (int row = 0; row < rows; ++row) dx[index[row] * dx_stride + blockIdx.x] += dy[row * width + blockIdx.x];
}
