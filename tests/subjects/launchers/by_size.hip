// Chooses a template by size and by a macro, and a type by deduction.
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <stdexcept>

namespace {

enum class Sum { FORWARDS, BACKWARDS };

template <typename T> __device__ float widened(const T& value) { return float(value); }

// One thread for each row, which it keeps in registers.
template <int MOST, Sum ORDER, typename T, float (*WIDEN)(const T&) = widened<T>>
__global__ void in_registers(T* y, const T* x, const T* weight, int rows, int cols, float eps, int) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float values[MOST], sum = 0;
    for (int col = 0; col < MOST; ++col) values[col] = col < cols ? WIDEN(x[row * cols + col]) : 0;
    for (int col = 0; col < MOST; ++col) sum += values[ORDER == Sum::FORWARDS ? col : MOST - 1 - col] * values[ORDER == Sum::FORWARDS ? col : MOST - 1 - col];
    for (int col = 0; col < MOST && col < cols; ++col) y[row * cols + col] = T(values[col] * rsqrtf(sum / cols + eps) * WIDEN(weight[col]));
}

}  // namespace

#define LAUNCH(most) in_registers<most, Sum::FORWARDS><<<(rows + threads - 1) / threads, threads, 0, stream>>>(y, x, weight, rows, cols, eps, 0)

// op: rmsnorm
// types: f16
template <typename T> void rms_norm(T* y, const T* x, const T* weight, int rows, int cols, float eps, hipStream_t stream, int threads = 4) {
    if (cols > 512) throw std::invalid_argument("rows of more than 512 do not fit");
    if (cols <= 8) LAUNCH(8);
    else if (cols <= 64) LAUNCH(64);
    else hipLaunchKernelGGL(HIP_KERNEL_NAME(in_registers<512, Sum::BACKWARDS, T>), dim3(rows), dim3(1), 0, stream, y, x, weight, rows, cols, eps, 0);
}
