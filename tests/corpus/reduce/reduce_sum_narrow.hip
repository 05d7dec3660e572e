// op: reduce
// assume: zero-output
// grid: min(cdiv(length, 128), 8)
// block: 128
__global__ void sum_all(const __half* x, float* y, long length) {
    float sum = 0.0f;
    for (long i = blockIdx.x * 128 + threadIdx.x; i < length; i += gridDim.x * 128) sum = __half2float(__hadd(__float2half(sum), x[i]));
    for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_down(sum, offset);
    if (threadIdx.x % warpSize == 0) atomicAdd(y, sum);
}
