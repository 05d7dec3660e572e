// A transpose whose launcher holds the less usual calls of PyTorch and of the runtime to what the real ones give.
#include <torch/extension.h>
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

template <typename Index> __global__ void turn(const float* x, float* y, const Index* sizes, const float* factor) {
    const std::make_unsigned_t<Index> rows = sizes[0], cols = sizes[1];
    for (size_t at = 0; at < rows * cols; ++at) y[at % cols * rows + at / cols] = x[at] * *factor;
}

template <typename Call> bool throws(Call call) {
    try { call(); } catch (const c10::Error&) { return true; }
    return false;
}

void check_the_runtime(const void* on_device) {
    int runtime, driver, cache;
    cudaRuntimeGetVersion(&runtime), cudaDriverGetVersion(&driver);
    TORCH_CHECK(driver >= runtime);
#ifdef CUDART_VERSION
    TORCH_CHECK(runtime == CUDART_VERSION);
#endif
    cudaDeviceProp device;
    cudaGetDeviceProperties(&device, 0);
    cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, 0);
    TORCH_CHECK(device.l2CacheSize == cache && cache > 1 << 20 && device.memoryBusWidth % 32 == 0 && device.memoryBusWidth > 0);
    size_t limit;
    cudaDeviceSetLimit(cudaLimitStackSize, 4096), cudaDeviceGetLimit(&limit, cudaLimitStackSize);
    TORCH_CHECK(limit == 4096);
    cudaPointerAttributes there, here;
    cudaPointerGetAttributes(&there, on_device), cudaPointerGetAttributes(&here, &limit);
    TORCH_CHECK(there.type == cudaMemoryTypeDevice && here.type == cudaMemoryTypeUnregistered);
}

void check_pytorch(const torch::Tensor& x) {
    const auto last = at::MemoryFormat::ChannelsLast;
    const auto image = torch::empty({2, 3, 4, 5}, x.options().memory_format(last));
    TORCH_CHECK(image.strides() == at::IntArrayRef({60, 1, 15, 3}) && image.is_contiguous(last) && !image.is_contiguous());
    TORCH_CHECK(image.suggest_memory_format() == last && x.suggest_memory_format() == at::MemoryFormat::Contiguous);
    TORCH_CHECK(torch::empty_like(image).is_contiguous(last) && torch::empty_like(image, at::MemoryFormat::Contiguous).is_contiguous());
    TORCH_CHECK(at::maybe_wrap_dim(-1, x.dim()) == 1 && throws([&] { at::maybe_wrap_dim(2, x.dim()); }));

    const auto numbers = torch::tensor({1, 2, 3});
    TORCH_CHECK(numbers.scalar_type() == torch::kLong && numbers[2].item().toInt() == 3 && torch::tensor(0.5).dim() == 0);
    const auto view = numbers.slice(0, 1);
    numbers.resize_({1000});
    TORCH_CHECK(view[0].item<int>() == 2 && numbers[2].item<int>() == 3);
    TORCH_CHECK(at::Scalar(2.5).to<float>() == 2.5f && at::Scalar(INT64_MAX).toLong() == INT64_MAX);

    const at::TensorArg x_arg{x, "x", 1}, image_arg{image, "image", 2}, numbers_arg{numbers, "numbers", 3};
    at::checkAllSameGPU("transpose", {x_arg, image_arg});
    at::checkSameType("transpose", x_arg, image_arg);
    TORCH_CHECK(throws([&] { at::checkAllSameGPU("transpose", {x_arg, numbers_arg}); }));
    TORCH_CHECK(throws([&] { at::checkContiguous("transpose", image_arg); }));
}

void allocate(torch::Tensor same, at::IntArrayRef sizes) { same.resize_(sizes); }

torch::Tensor transpose(torch::Tensor x) {
    check_the_runtime(x.data_ptr());
    check_pytorch(x);
    cudaProfilerStart();
    nvtxRangePushA("transpose");
    c10::SmallVector<int64_t, 4> turned;
    for (const auto axis : c10::irange(x.dim())) turned.insert(turned.begin(), x.size(axis));
    auto y = torch::empty({0}, x.options());
    allocate(y, turned);
    float one = 1;
    const auto sizes = torch::tensor({x.size(0), x.size(1)}, x.device());
    const auto factor = torch::from_blob(&one, {1}).to(x.device());
    turn<<<1, 1>>>(x.data_ptr<float>(), y.data_ptr<float>(), sizes.data_ptr<int64_t>(), factor.data_ptr<float>());
    nvtxRangePop();
    cudaProfilerStop();
    return y;
}
