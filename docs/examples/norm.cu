#include <torch/extension.h>

__global__ void rms_norm_kernel(float* y, const float* x, const float* weight, int rows, int cols, float eps) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float squares = 0;
    for (int col = 0; col < cols; ++col) squares += x[row * cols + col] * x[row * cols + col];
    for (int col = 0; col < cols; ++col) y[row * cols + col] = x[row * cols + col] * rsqrtf(squares / cols + eps) * weight[col];
}

torch::Tensor rms_norm(torch::Tensor x, torch::Tensor weight, double eps) {
    auto y = torch::empty_like(x);
    const int rows = x.size(0), blocks = std::max(rows / 32, 1);
    rms_norm_kernel<<<blocks, 32>>>(y.data_ptr<float>(), x.data_ptr<float>(), weight.data_ptr<float>(), rows, x.size(1), eps);
    return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("rms_norm", &rms_norm); }
