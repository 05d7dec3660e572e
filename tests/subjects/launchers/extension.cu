// A PyTorch extension that dispatches on the type, and returns two tensors.
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

template <typename scalar_t>
__global__ void add_squares(torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> x, float* sums) {
    at::acc_type<scalar_t, true> sum = 0;
    for (int col = threadIdx.x; col < x.size(1); col += blockDim.x) sum += float(x[blockIdx.x][col]) * float(x[blockIdx.x][col]);
    atomicAdd(&sums[blockIdx.x], sum);
}

template <typename scalar_t>
__global__ void scale(scalar_t* y, float* rstd, const scalar_t* x, const float* weight, const float* sums, int64_t cols, float eps) {
    const float factor = rsqrtf(sums[blockIdx.x] / cols + eps);
    if (threadIdx.x == 0) rstd[blockIdx.x] = factor;
    for (int col = threadIdx.x; col < cols; col += blockDim.x) y[blockIdx.x * cols + col] = float(x[blockIdx.x * cols + col]) * factor * weight[col];
}

std::vector<torch::Tensor> rms_norm_cuda(const torch::Tensor& x, const torch::Tensor& weight, double eps) {
    const at::cuda::OptionalCUDAGuard guard(device_of(x));
    const cudaStream_t stream = at::cuda::getCurrentCUDAStream();
    const int64_t rows = x.size(0), cols = x.size(-1);
    auto y = torch::empty_like(x);
    auto rstd = torch::empty({rows, 1}, x.options().dtype(torch::kFloat32));
    auto sums = torch::zeros({rows}, rstd.options());
    auto wide_weight = weight.to(torch::kFloat32);
    AT_DISPATCH_REDUCED_FLOATING_TYPES(x.scalar_type(), "rms_norm", [&] {
        add_squares<scalar_t><<<rows, 32, 0, stream>>>(x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(), sums.data_ptr<float>());
        scale<<<rows, 32, 0, stream>>>(y.data_ptr<scalar_t>(), rstd.data_ptr<float>(), x.data_ptr<scalar_t>(),
                                       wide_weight.data_ptr<float>(), sums.data_ptr<float>(), cols, eps);
    });
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return {y, rstd};
}

std::vector<torch::Tensor> rms_norm(torch::Tensor x, torch::Tensor weight, double eps) {
    TORCH_CHECK(x.is_cuda() && x.dim() == 2, "x must be a matrix on the device");
    TORCH_CHECK(weight.dtype() == x.dtype(), "the weight is ", weight.dtype(), ", and x is ", x.dtype());
    TORCH_CHECK(x.size(1) % 4 == 0, "a row of ", x.size(1), " is no multiple of 4");
    return rms_norm_cuda(x.contiguous(), weight, eps);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("rms_norm", &rms_norm, "RMS normalisation"); }
