// op: reduce
// algorithm: norm2
// grid: cdiv(inner, 32), outer
// block: 32
// requires: outer < 65536
__global__ void norm2_columns(const float* x, float* y, int length, int inner) {
    const int column = blockIdx.x * 32 + threadIdx.x;
    if (column >= inner) return;
    float scale = 0.0f, squares = 1.0f;
    for (int i = 0; i < length; i++) {
        const float size = fabsf(x[((long)blockIdx.y * length + i) * inner + column]);
        if (size > scale) {
            squares = 1.0f + squares * (scale / size) * (scale / size);
            scale = size;
        } else if (size > 0.0f) {
            squares += (size / scale) * (size / scale);
        }
    }
    y[(long)blockIdx.y * inner + column] = scale * sqrtf(squares);
}
