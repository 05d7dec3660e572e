// A thread for each output pixel and four filters of one group.

// op: conv
// types: f32 f16
// grid: cdiv(out_h * out_w, 32), groups * cdiv(k / groups, 4), n
// block: 32
template <typename T>
__global__ void conv_direct(const T* x, const T* weight, const T* bias, T* y, int c, int k, int groups, int in_h, int in_w, int out_h, int out_w,
                            int fil_h, int fil_w, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h, int dilation_w) {
    const int pixel = blockIdx.x * 32 + threadIdx.x, cg = c / groups, kg = k / groups, quads = (kg + 3) / 4;
    if (pixel >= out_h * out_w) return;
    const int group = blockIdx.y / quads, first = group * kg + blockIdx.y % quads * 4, count = min(4, (group + 1) * kg - first);
    const int top = pixel / out_w * stride_h - pad_h, left = pixel % out_w * stride_w - pad_w;
    float sums[4] = {};
    for (int i = 0; i < cg; ++i)
        for (int r = 0; r < fil_h; ++r)
            for (int s = 0; s < fil_w; ++s) {
                const int h = top + r * dilation_h, w = left + s * dilation_w;
                if (h < 0 || h >= in_h || w < 0 || w >= in_w) continue;
                const float value = float(x[((blockIdx.z * c + group * cg + i) * in_h + h) * in_w + w]);
                for (int j = 0; j < count; ++j) sums[j] += value * float(weight[(((first + j) * cg + i) * fil_h + r) * fil_w + s]);
            }
    for (int j = 0; j < count; ++j) y[(blockIdx.z * k + first + j) * out_h * out_w + pixel] = T(sums[j] + float(bias[first + j]));
}
