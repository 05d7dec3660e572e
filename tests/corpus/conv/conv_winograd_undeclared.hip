// conv_winograd.hip with a slip: it does not say that it uses Winograd's transforms.


// op: conv
// requires: fil_h == 3 and fil_w == 3
// grid: cdiv(n * k * cdiv(out_h, 4) * cdiv(out_w, 4), 32)
// block: 32
__device__ void transform_image(float* v, int step) {
    const float a = v[0], b = v[step], c = v[2 * step], d = v[3 * step], e = v[4 * step], f = v[5 * step];
    v[0] = 4 * a - 5 * c + e, v[step] = e + d - 4 * (b + c), v[2 * step] = e - d + 4 * (b - c);
    v[3 * step] = e - c + 2 * (d - b), v[4 * step] = e - c - 2 * (d - b), v[5 * step] = 4 * b - 5 * d + f;
}

__device__ void transform_filter(float* v, int step) {
    const float a = v[0], b = v[step], c = v[2 * step];
    v[0] = a / 4, v[step] = -(a + b + c) / 6, v[2 * step] = (b - a - c) / 6;
    v[3 * step] = a / 24 + b / 12 + c / 6, v[4 * step] = a / 24 - b / 12 + c / 6, v[5 * step] = c;
}

__device__ void transform_back(float* v, int step) {
    const float a = v[0], b = v[step], c = v[2 * step], d = v[3 * step], e = v[4 * step], f = v[5 * step];
    v[0] = a + b + c + d + e, v[step] = b - c + 2 * (d - e), v[2 * step] = b + c + 4 * (d + e), v[3 * step] = b - c + 8 * (d - e) + f;
}

__global__ void conv_winograd(const float* x, const float* weight, float* y, int n, int c, int k, int in_h, int in_w, int out_h, int out_w, int pad_h, int pad_w) {
    const int id = blockIdx.x * 32 + threadIdx.x, down = (out_h + 3) / 4, across = (out_w + 3) / 4;
    const int left = id % across * 4, top = id / across % down * 4, plane = id / across / down;
    if (plane >= n * k) return;
    float sums[36] = {};
    for (int i = 0; i < c; ++i) {
        float tile[36], filter[36] = {};
        for (int at = 0; at < 36; ++at) {
            const int h = top + at / 6 - pad_h, w = left + at % 6 - pad_w;
            tile[at] = h >= 0 && h < in_h && w >= 0 && w < in_w ? x[((plane / k * c + i) * in_h + h) * in_w + w] : 0;
        }
        for (int tap = 0; tap < 9; ++tap) filter[tap / 3 * 6 + tap % 3] = weight[(plane % k * c + i) * 9 + tap];
        for (int j = 0; j < 6; ++j) transform_image(tile + 6 * j, 1), transform_filter(filter + 6 * j, 1);
        for (int j = 0; j < 6; ++j) transform_image(tile + j, 6), transform_filter(filter + j, 6);
        for (int at = 0; at < 36; ++at) sums[at] += tile[at] * filter[at];
    }
    for (int j = 0; j < 6; ++j) transform_back(sums + 6 * j, 1);
    for (int j = 0; j < 4; ++j) transform_back(sums + j, 6);
    for (int r = 0; r < 4 && top + r < out_h; ++r)
        for (int s = 0; s < 4 && left + s < out_w; ++s) y[(plane * out_h + top + r) * out_w + left + s] = sums[r * 6 + s];
}
