// Squares of 4 x 4, transposed in registers.

// op: transpose
// requires: rows % 4 == 0 and cols % 4 == 0
// grid: cdiv(rows * cols / 16, 64), batch
// block: 64
__global__ void transpose(const float4* x, float4* y, int rows, int cols) {
    int id = blockIdx.x * 64 + threadIdx.x, across = cols / 4, down = rows / 4, row = id / across, col = id % across;
    if (row >= down) return;
    x += blockIdx.y * rows * across + 4 * row * across + col;
    y += blockIdx.y * rows * across + 4 * col * down + row;
    float4 p = x[0], q = x[across], r = x[2 * across], s = x[3 * across];
    y[0] = make_float4(p.x, q.x, r.x, s.x);
    y[down] = make_float4(p.y, q.y, r.y, s.y);
    y[2 * down] = make_float4(p.z, q.z, r.z, s.z);
    y[3 * down] = make_float4(p.w, q.w, r.w, s.w);
}
