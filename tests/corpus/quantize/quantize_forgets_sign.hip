// op: quantize
// types: f32 f16 bf16
// grid: rows
// block: 64
template <typename T> __global__ void per_token(const T* x, signed char* q, float* scale, int cols) {
    __shared__ float peaks[64];
    const long long first = (long long)blockIdx.x * cols;
    float peak = 0.f;
    for (int col = threadIdx.x; col < cols; col += 64) peak = fmaxf(peak, float(x[first + col]));
    peaks[threadIdx.x] = peak;
    __syncthreads();
    for (int half = 32; half > 0; half /= 2) {
        if (threadIdx.x < half) peaks[threadIdx.x] = fmaxf(peaks[threadIdx.x], peaks[threadIdx.x + half]);
        __syncthreads();
    }
    if (threadIdx.x == 0) scale[blockIdx.x] = peaks[0] * (1.f / 127.f);
    const float inverse = peaks[0] == 0.f ? 0.f : __fdividef(127.f, peaks[0]);
    for (int col = threadIdx.x; col < cols; col += 64) q[first + col] = (signed char)roundf(float(x[first + col]) * inverse);
}
