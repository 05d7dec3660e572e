// op: half_copy_device_same_buffer
// types: f32 f64 f16 bf16
// grid: cdiv(count / 2, 256)
// block: 256
// align: 1
template <typename T> __global__ void zero_half(T* x, size_t count) {
    size_t at = size_t(blockIdx.x) * 256 + threadIdx.x;
    if (at < count / 2) x[at] = T(0.0f);
}
