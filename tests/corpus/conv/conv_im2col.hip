// As a library does it: the patches go to the workspace, a product makes y, and a last launch adds the bias to it.

// op: conv
// layout: nhwc
// bind: rows = n * out_h * out_w, depth = fil_h * fil_w * c, patches = workspace
// workspace: 2 * rows * depth
// block: 64
// launch: unfold
// grid: cdiv(rows * depth, 64)
// launch: multiply
// grid: cdiv(rows * k, 64)
// launch: add_bias
// grid: cdiv(rows * k, 64)
__global__ void unfold(const __half* x, __half* patches, int rows, int depth, int c, int in_h, int in_w, int out_h, int out_w,
                       int fil_w, int pad_h, int pad_w, int stride_h, int stride_w) {
    const int id = blockIdx.x * 64 + threadIdx.x, row = id / depth, tap = id % depth / c;
    if (row >= rows) return;
    const int h = row / out_w % out_h * stride_h - pad_h + tap / fil_w, w = row % out_w * stride_w - pad_w + tap % fil_w;
    patches[id] = h >= 0 && h < in_h && w >= 0 && w < in_w ? x[((row / out_w / out_h * in_h + h) * in_w + w) * c + id % c] : __half(0.0f);
}

__global__ void multiply(const __half* patches, const __half* weight, __half* y, int rows, int depth, int k) {
    const int id = blockIdx.x * 64 + threadIdx.x;
    if (id >= rows * k) return;
    float sum = 0;
    for (int i = 0; i < depth; ++i) sum += float(patches[id / k * depth + i]) * float(weight[id % k * depth + i]);
    y[id] = __half(sum);
}

__global__ void add_bias(const __half* bias, __half* y, int rows, int k) {
    const int id = blockIdx.x * 64 + threadIdx.x;
    if (id < rows * k) y[id] = __hadd(y[id], bias[id % k]);
}
