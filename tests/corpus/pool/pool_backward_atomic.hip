// op: pool
// assume: zero-output
// requires: win_h > 0, win_w > 0, pad_h >= 0, pad_w >= 0, stride_h > 0, stride_w > 0, in_h > 0, in_w > 0
// bind: cells = in_h * in_w, windows = out_h * out_w
// bind: count = n * c * out_h * out_w
// grid: cdiv(count, 128)
// block: 128
__global__ void max_pool_backward(const float* dy, const int* index, float* dx, int count, int cells, int windows) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count) atomicAdd(dx + at / windows * cells + index[at], dy[at]);
}
