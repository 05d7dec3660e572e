// Batch normalisation of an NCHW tensor, which returns its statistics too.
#include <torch/extension.h>

__global__ void normalise(const float* x, float* y, float* mean, float* rstd, const float* scale, const float* bias, int n, int plane, float eps) {
    const auto at = [&](int i) { return (size_t(i / plane) * gridDim.x + blockIdx.x) * plane + i % plane; };
    double sum = 0, squares = 0;
    for (int i = 0; i < n * plane; ++i) sum += x[at(i)];
    const double centre = sum / (n * plane);
    for (int i = 0; i < n * plane; ++i) squares += (x[at(i)] - centre) * (x[at(i)] - centre);
    const double factor = 1 / sqrt(squares / (n * plane) + eps);
    for (int i = 0; i < n * plane; ++i) y[at(i)] = (x[at(i)] - centre) * factor * scale[blockIdx.x] + bias[blockIdx.x];
    mean[blockIdx.x] = centre, rstd[blockIdx.x] = factor;
}

std::vector<torch::Tensor> batch_norm(torch::Tensor x, torch::Tensor scale, torch::Tensor bias, at::Scalar eps) {
    auto y = torch::empty_like(x), mean = torch::empty_like(scale), rstd = torch::empty_like(scale);
    normalise<<<x.size(1), 1>>>(x.data_ptr<float>(), y.data_ptr<float>(), mean.data_ptr<float>(), rstd.data_ptr<float>(),
                                scale.data_ptr<float>(), bias.data_ptr<float>(), x.size(0), x.size(2) * x.size(3), eps.toFloat());
    return {y, mean, rstd};
}
