// Max pooling, with a list for each setting.
#include <torch/extension.h>

struct Axis { int in, out, window, stride, pad; };

__global__ void largest(const float* x, float* y, Axis h, Axis w) {
    x += size_t(blockIdx.x) * h.in * w.in, y += size_t(blockIdx.x) * h.out * w.out;
    for (int at = 0; at < h.out * w.out; ++at) {
        const int top = at / w.out * h.stride - h.pad, left = at % w.out * w.stride - w.pad;
        float best = -INFINITY;
        for (int row = max(top, 0); row < min(top + h.window, h.in); ++row)
            for (int col = max(left, 0); col < min(left + w.window, w.in); ++col) best = fmaxf(best, x[row * w.in + col]);
        y[at] = best;
    }
}

torch::Tensor max_pool(torch::Tensor x, at::IntArrayRef kernel_size, at::IntArrayRef stride, std::vector<int64_t> padding) {
    Axis axes[2];
    for (const auto at : c10::irange(2)) {
        const int in = x.size(2 + at), window = kernel_size[at], step = stride[at], pad = padding[at];
        axes[at] = {in, (in + 2 * pad - window) / step + 1, window, step, pad};
    }
    auto y = torch::empty({x.size(0), x.size(1), axes[0].out, axes[1].out}, x.options());
    largest<<<x.size(0) * x.size(1), 1>>>(x.data_ptr<float>(), y.data_ptr<float>(), axes[0], axes[1]);
    return y;
}
