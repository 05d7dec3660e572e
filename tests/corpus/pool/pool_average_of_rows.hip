// op: pool
// algorithm: avg
// layout: nhwc
// bind: count = n * c * out_h * out_w
// grid: cdiv(count, 128)
// block: 128
__global__ void average_pool(const __half* x, __half* y, int c, int count, int in_h, int in_w, int out_h, int out_w,
        int win_h, int win_w, int pad_h, int pad_w, int stride_h, int stride_w) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) return;
    const int pixel = at / c, image = pixel / (out_h * out_w);
    const int top = pixel / out_w % out_h * stride_h - pad_h, left = pixel % out_w * stride_w - pad_w;
    const int rows = min(top + win_h, in_h) - max(top, 0), columns = min(left + win_w, in_w) - max(left, 0);
    float mean = 0.0f;
    for (int h = max(top, 0); h < max(top, 0) + rows; h++) {
        float row = 0.0f;
        for (int w = max(left, 0); w < max(left, 0) + columns; w++) row += __half2float(x[((image * in_h + h) * in_w + w) * c + at % c]);
        mean += row / columns / rows;
    }
    y[at] = __float2half(mean);
}
