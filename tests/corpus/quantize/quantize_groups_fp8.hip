// op: quantize
// types: f32->e4m3 f16->e4m3 bf16->e4m3
// grid: rows * cols / group
// block: wave
template <typename T> __global__ void per_group(const T* x, unsigned char* q, float* scale, int group) {
    const long long first = (long long)blockIdx.x * group;
    float peak = 1e-10f;
    for (int at = threadIdx.x; at < group; at += warpSize) peak = fmaxf(peak, fabsf(float(x[first + at])));
    for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) peak = fmaxf(peak, __shfl_xor(peak, lanes));
    const float step = peak / 448.f;
    if (threadIdx.x == 0) scale[blockIdx.x] = step;
    for (int at = threadIdx.x; at < group; at += warpSize) {
        const float quotient = float(x[first + at]) / step;
        q[first + at] = __nv_cvt_float_to_fp8(quotient, __NV_SATFINITE, __NV_E4M3);
    }
}
