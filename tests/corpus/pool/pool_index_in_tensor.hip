// op: pool
// bind: count = n * c * out_h * out_w
// grid: cdiv(count, 128)
// block: 128
__global__ void max_pool(const float* x, float* y, int* index, int count, int in_h, int in_w, int out_h, int out_w,
        int win_h, int win_w, int pad_h, int pad_w, int stride_h, int stride_w) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) return;
    const int plane = at / (out_h * out_w), top = at / out_w % out_h * stride_h - pad_h, left = at % out_w * stride_w - pad_w;
    const float* image = x + plane * in_h * in_w;
    int winner = max(top, 0) * in_w + max(left, 0);
    for (int h = max(top, 0); h < min(top + win_h, in_h); h++)
        for (int w = max(left, 0); w < min(left + win_w, in_w); w++)
            if (image[h * in_w + w] >= image[winner]) winner = h * in_w + w;
    y[at] = image[winner];
    index[at] = plane * in_h * in_w + winner;
}
