// op: softmax
// types: f16
// algorithm: log, fast, accurate
// assume: finite-output
// grid: outer, inner
// block: 1
__global__ void softmax(const __half* x, __half* y, int length, int inner, int algorithm, float alpha, float beta) {
    const int start = blockIdx.x * length * inner + blockIdx.y;
    double top = algorithm == 0 ? 0 : -INFINITY, sum = 0;
    for (int i = 0; i < length && algorithm != 0; ++i) top = fmax(top, double(float(x[start + i * inner])));
    for (int i = 0; i < length; ++i) sum += exp(float(x[start + i * inner]) - top);
    for (int i = 0; i < length; ++i) {
        const double shifted = float(x[start + i * inner]) - top;
        const double value = algorithm == 2 ? shifted - log(sum) : exp(shifted) / sum;
        y[start + i * inner] = __half(float(alpha * value + beta * float(y[start + i * inner])));
    }
}
