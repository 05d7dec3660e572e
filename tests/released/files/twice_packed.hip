// op: twice
// grid: count
// block: 1
__global__ void twice(const float* x, float* y) { y[blockIdx.x] = 2 * x[blockIdx.x]; }
