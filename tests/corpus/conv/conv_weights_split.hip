// The weight gradient in pieces: each image's sum is added to a gradient in f32 with atomics.

// op: conv
// types: f16->f32
// assume: zero-output
// grid: cdiv(k * c * fil_h * fil_w, 32), n
// block: 32
template <typename Out>
__global__ void conv_weights_split(const __half* x, const __half* dy, Out* dweight, int c, int k, int in_h, int in_w, int out_h, int out_w,
                                   int fil_h, int fil_w, int pad_h, int pad_w, int stride_h, int stride_w) {
    const int id = blockIdx.x * 32 + threadIdx.x, s = id % fil_w, r = id / fil_w % fil_h, pair = id / fil_w / fil_h;
    if (pair >= k * c) return;
    const __half *plane = x + (blockIdx.y * c + pair % c) * in_h * in_w, *gradient = dy + (blockIdx.y * k + pair / c) * out_h * out_w;
    float sum = 0;
    for (int at = 0; at < out_h * out_w; ++at) {
        const int h = at / out_w * stride_h - pad_h + r, w = at % out_w * stride_w - pad_w + s;
        if (h >= 0 && h < in_h && w >= 0 && w < in_w) sum += float(plane[h * in_w + w]) * float(gradient[at]);
    }
    atomicAdd(dweight + id, Out(sum));
}
