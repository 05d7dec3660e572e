// For `devices --self-test`: a transpose that also reads x[stray], which --header sets to a place outside x.

// op: transpose
// grid: cdiv(rows * cols, 64)
// block: 64
__global__ void stray_read(const float* x, float* y, int rows, int cols, int stray) {
    const int id = blockIdx.x * 64 + threadIdx.x;
    if (id < rows * cols && x[stray] != -12345.0f) y[id % cols * rows + id / cols] = x[id];
}
