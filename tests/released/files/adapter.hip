// op: transpose
// grid: cols, rows
// block: 1
#define __global__ __device__
#define __launch_bounds__(...)
#include "theirs.cu"
#undef __global__
__global__ void adapter(const float* x, float* y, int rows, int cols) { their_kernel({x, y, rows, cols}); }
