// Depthwise, with channels last and square filters that keep the size. The loops are clipped to the image.

// op: conv
// types: bf16 f32
// layout: nhwc
// requires: groups == c and k == c and fil_h == fil_w and out_h == in_h and out_w == in_w
// grid: cdiv(n * in_h * in_w * c, 64)
// block: 64
template <typename T>
__global__ void conv_depthwise_clipped(const T* x, const T* weight, T* y, int n, int c, int in_h, int in_w, int fil_h, int pad_h, int pad_w) {
    const int id = blockIdx.x * 64 + threadIdx.x, channel = id % c, image = id / c / in_w / in_h;
    if (image >= n) return;
    const int top = id / c / in_w % in_h - pad_h, left = id / c % in_w - pad_w;
    int first_r = 0, end_r = fil_h;
    if (top < 0) first_r = -top;
    if (top + fil_h > in_h) end_r = in_h - top;
    float sum = 0;
    for (int r = first_r; r < end_r; ++r)
        for (int s = max(-left, 0); s < min(fil_h, in_w - left); ++s)
            sum += float(x[((image * in_h + top + r) * in_w + left + s) * c + channel]) * float(weight[(channel * fil_h + r) * fil_h + s]);
    y[id] = T(sum);
}
