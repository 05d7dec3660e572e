// For `devices` and its self-test: a copy that also reads x[stray], which --header may set to a place outside x.

// op: self_test
// grid: cdiv(count, 64)
// block: 64
__global__ void stray_read(const float* x, float* y, int count, int stray) {
    const int id = blockIdx.x * 64 + threadIdx.x;
    if (id < count && x[stray] != -12345.0f) y[id] = x[id];
}
