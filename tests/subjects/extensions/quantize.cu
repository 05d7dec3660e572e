// One scale for each row. It has no `group`, and its tensors do not show one.
#include <torch/extension.h>

__global__ void quantize_row(const float* x, int8_t* q, float* scale, int cols) {
    x += size_t(blockIdx.x) * cols, q += size_t(blockIdx.x) * cols;
    float top = 0;
    for (int col = 0; col < cols; ++col) top = fmaxf(top, fabsf(x[col]));
    scale[blockIdx.x] = top / 127;
    for (int col = 0; col < cols; ++col) q[col] = top ? __float2int_rn(x[col] / top * 127) : 0;
}

std::tuple<torch::Tensor, torch::Tensor> quantize(torch::Tensor x) {
    auto q = torch::empty_like(x, torch::kInt8);
    auto scale = torch::empty({x.size(0), 1}, x.options());
    quantize_row<<<x.size(0), 1>>>(x.data_ptr<float>(), q.data_ptr<int8_t>(), scale.data_ptr<float>(), x.size(1));
    return {q, scale};
}
