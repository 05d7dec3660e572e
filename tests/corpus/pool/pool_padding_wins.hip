// op: pool
// bind: count = n * c * out_h * out_w
// grid: cdiv(count, 128)
// block: 128
__global__ void max_pool(const float* x, float* y, int count, int in_h, int in_w, int out_h, int out_w,
        int win_h, int win_w, int pad_h, int pad_w, int stride_h, int stride_w) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) return;
    const int plane = at / (out_h * out_w), top = at / out_w % out_h * stride_h - pad_h, left = at % out_w * stride_w - pad_w;
    float best = -INFINITY;
    for (int h = top; h < top + win_h; h++)
        for (int w = left; w < left + win_w; w++)
            best = fmaxf(best, h >= 0 && h < in_h && w >= 0 && w < in_w ? x[(plane * in_h + h) * in_w + w] : 0.0f);
    y[at] = best;
}
