// op: transpose
// grid: cdiv(batch * rows * cols, 256)
// block: 64
__global__ void transpose(const float* x, float* y, int batch, int rows, int cols) {
    const long long plane = (long long)rows * cols;
    long long count = batch * plane;
    for (int turn = 0; turn < 4; ++turn) {
        const long long id = blockIdx.x * 256ll + turn * 64 + threadIdx.x;
        if (id >= count) return;
        const long long start = id / plane * plane, within = id - start;
        long long row = within / cols;
        y[start + (within - row * cols) * rows + row] = x[id];
    }
}
