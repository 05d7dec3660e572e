// conv_halo.hip with a slip: the next channel overwrites a tile that is still being read.


// op: conv
// requires: fil_h == 3 and fil_w == 3
// grid: cdiv(out_w, 8), cdiv(out_h, 8), n * k
// block: 8, 8
__global__ void conv_halo(const float* x, const float* weight, float* y, int c, int k, int in_h, int in_w, int out_h, int out_w, int pad_h, int pad_w) {
    __shared__ float tile[10][10];
    const int image = blockIdx.z / k, filter = blockIdx.z % k, top = blockIdx.y * 8, left = blockIdx.x * 8;
    float sum = 0;
    for (int i = 0; i < c; ++i) {
        for (int at = threadIdx.y * 8 + threadIdx.x; at < 100; at += 64) {
            const int h = top + at / 10 - pad_h, w = left + at % 10 - pad_w;
            tile[at / 10][at % 10] = h >= 0 && h < in_h && w >= 0 && w < in_w ? x[((image * c + i) * in_h + h) * in_w + w] : 0;
        }
        __syncthreads();
        for (int tap = 0; tap < 9; ++tap) sum += tile[threadIdx.y + tap / 3][threadIdx.x + tap % 3] * weight[(filter * c + i) * 9 + tap];
    }
    const int h = top + threadIdx.y, w = left + threadIdx.x;
    if (h < out_h && w < out_w) y[(blockIdx.z * out_h + h) * out_w + w] = sum;
}
