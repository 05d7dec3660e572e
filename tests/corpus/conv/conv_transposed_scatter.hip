// A transposed convolution of volumes in integers. Each input adds its multiple of a filter with atomics.

// op: conv
// requires: transposed == 1
// assume: zero-output
// grid: cdiv(c * in_d * in_h * in_w, 32), n
// block: 32
__global__ void conv_transposed_scatter(const signed char* x, const signed char* weight, int* y, int c, int k, int in_d, int in_h, int in_w,
                                        int out_d, int out_h, int out_w, int fil_d, int fil_h, int fil_w, int pad_h, int pad_w,
                                        int stride_d, int stride_h, int stride_w, int out_pad_h, int out_pad_w) {
    const int id = blockIdx.x * 32 + threadIdx.x, volume = in_d * in_h * in_w, taps = fil_d * fil_h * fil_w;
    if (id >= c * volume) return;
    const int value = x[blockIdx.y * c * volume + id];
    for (int tap = 0; tap < taps; ++tap) {
        const int d = id / in_w / in_h % in_d * stride_d + tap / fil_w / fil_h;
        const int h = id / in_w % in_h * stride_h - pad_h + tap / fil_w % fil_h, w = id % in_w * stride_w - pad_w + tap % fil_w;
        if (h < 0 || h >= out_h || w < 0 || w >= out_w) continue;
        for (int j = 0; j < k; ++j)
            atomicAdd(y + (((blockIdx.y * k + j) * out_d + d) * out_h + h) * out_w + w, value * weight[(id / volume * k + j) * taps + tap]);
    }
}
