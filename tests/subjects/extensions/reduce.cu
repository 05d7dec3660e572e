// The sum of each row of a matrix.
#include <torch/extension.h>

__global__ void add(const float* x, float* y, int length) {
    double sum = 0;
    for (int at = 0; at < length; ++at) sum += x[size_t(blockIdx.x) * length + at];
    y[blockIdx.x] = sum;
}

torch::Tensor row_sums(torch::Tensor x) {
    TORCH_CHECK(x.dim() == 2);
    auto y = torch::empty({x.size(0)}, x.options());
    add<<<x.size(0), 1>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
    return y;
}
