// op: half_copy_device
// types: f32 f64 f16 bf16
// grid: cdiv(count, 256)
// block: 256
// align: 1
template <typename T> __global__ void half_copy(const T* x, T* y, size_t count) {
    size_t at = size_t(blockIdx.x) * 256 + threadIdx.x;
    if (at < count) y[at] = at < count / 2 ? T(0.0f) : x[at];
}
