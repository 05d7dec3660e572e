// The data gradient. Each element of dx looks for the outputs that read it.

// op: conv
// grid: cdiv(in_h * in_w, 32), c, n
// block: 32
__global__ void conv_data_gather(const float* dy, const float* weight, float* dx, int c, int k, int groups, int in_h, int in_w, int out_h, int out_w,
                                 int fil_h, int fil_w, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h, int dilation_w) {
    const int pixel = blockIdx.x * 32 + threadIdx.x, cg = c / groups, kg = k / groups, group = blockIdx.y / cg;
    if (pixel >= in_h * in_w) return;
    float sum = 0;
    for (int r = 0; r < fil_h; ++r)
        for (int s = 0; s < fil_w; ++s) {
            const int h = pixel / in_w + pad_h - r * dilation_h, w = pixel % in_w + pad_w - s * dilation_w;
            if (h < 0 || w < 0 || h % stride_h != 0 || w % stride_w != 0) continue;
            if (h / stride_h >= out_h || w / stride_w >= out_w) continue;
            for (int j = group * kg; j < (group + 1) * kg; ++j)
                sum += dy[((blockIdx.z * k + j) * out_h + h / stride_h) * out_w + w / stride_w] * weight[((j * cg + blockIdx.y % cg) * fil_h + r) * fil_w + s];
        }
    dx[(blockIdx.z * c + blockIdx.y) * in_h * in_w + pixel] = sum;
}
