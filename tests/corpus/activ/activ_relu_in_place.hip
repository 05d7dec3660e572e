// op: activ
// grid: cdiv(count, 1024)
// block: 256
__global__ void relu_in_place(float* x, long count) {
    const long first = (blockIdx.x * 256L + threadIdx.x) * 4;
    if (first + 4 <= count) {
        float4 v = *reinterpret_cast<float4*>(x + first);
        v = make_float4(fmaxf(v.x, 0.0f), fmaxf(v.y, 0.0f), fmaxf(v.z, 0.0f), fmaxf(v.w, 0.0f));
        *reinterpret_cast<float4*>(x + first) = v;
    } else {
        for (long i = first; i < count; i++) x[i] = fmaxf(x[i], 0.0f);
    }
}
