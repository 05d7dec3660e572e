// One thread for a row, in one online pass, with the output as scratch space.

// op: softmax
// types: f32 f64
// grid: cdiv(outer, 32)
// block: 32
template <typename T> __global__ void softmax(const T* x, T* y, int outer, int length) {
    int row = blockIdx.x * 32 + threadIdx.x;
    if (row >= outer) return;
    x += size_t(row) * length, y += size_t(row) * length;
    T top = -std::numeric_limits<T>::max(), sum = 0;
    for (int i = 0; i < length; ++i) {
        T next = max(top, x[i]);
        sum = sum * exp(top - next) + exp(x[i] - next);
        top = next;
    }
    for (int i = 0; i < length; ++i) y[i] = exp(x[i] - top);
    for (int i = 0; i < length; ++i) y[i] /= sum;
}
