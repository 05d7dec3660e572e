// The kernels behind timing and ceilings; driver/devices/gpu/instruments.py launches them. Blocks have 256 threads.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
#include "hipdriver/hopper.h"
#endif

// Holds the stream until the host writes the ticket. It gives up after some milliseconds, so it can never hang.
__global__ void hold(const volatile int* gate, long long ticket) {
    for (int look = 0; look < 20000 && *gate != ticket; ++look) {}
}

// Pushes all else out of the cache. It only reads, or the next kernel would pay for writing its lines back.
__global__ void evict(uint4* junk, long long count) {
    unsigned mixed = 0;
    for (long long at = blockIdx.x * 256 + threadIdx.x; at < count; at += gridDim.x * 256) mixed += junk[at].x ^ junk[at].y ^ junk[at].z ^ junk[at].w;
    if (mixed == 0x9e3779b9) junk[0].x = mixed;
}

__global__ void copy(uint4* to, const uint4* from) { to[blockIdx.x * 256 + threadIdx.x] = from[blockIdx.x * 256 + threadIdx.x]; }

// The rate kernels do bare arithmetic, and leave in report[0] how many operations each block did: 0 if it cannot be told.
constexpr int ROUNDS = 2048;

template <typename T, int COUNT> __device__ void conclude(double* report, const T (&sums)[COUNT], double operations) {
    T total = 0;
#pragma unroll
    for (T sum : sums) total += sum;
    if (total == T(12345.678)) report[1] = total;  // Or the work would be optimised away.
    if (blockIdx.x == 0 && threadIdx.x == 0) report[0] = operations;
}

template <typename T> __device__ void multiply_adds(double* report) {
    T sums[32];
#pragma unroll
    for (int i = 0; i < 32; ++i) sums[i] = T(threadIdx.x + i);
    const T factor = T(1) - T(1e-4) * threadIdx.x, term = T(blockIdx.x);
#pragma unroll 8
    for (int round = 0; round < ROUNDS; ++round)
#pragma unroll
        for (T& sum : sums) sum = sum * factor + term;
    conclude(report, sums, 2.0 * 32 * ROUNDS * 256);
}

#ifdef HIPDRIVER_HAS_MFMA
template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// Each of four waves multiplies 16 x DEPTH by DEPTH x 16, into eight sums that do not wait for each other.
template <typename T, int DEPTH, typename Multiply> __device__ void matrix_products(double* report, Multiply multiply) {
    Vector<T, 4> sums[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) sums[i] = T(i);
    for (int round = 0; round < ROUNDS; ++round)
#pragma unroll
        for (auto& sum : sums) sum = multiply(sum);
    T firsts[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) firsts[i] = sums[i].x;
    conclude(report, firsts, 2.0 * 16 * 16 * DEPTH * 8 * ROUNDS * 4);
}
#endif

__global__ void __launch_bounds__(256) rate_f32(double* report) {
#ifdef HIPDRIVER_HAS_MFMA
    const float a = threadIdx.x * 1e-3f;
    matrix_products<float, 4>(report, [a](auto sum) { return __builtin_amdgcn_mfma_f32_16x16x4f32(a, 1 - a, sum, 0, 0, 0); });
#else
    multiply_adds<float>(report);
#endif
}

__global__ void __launch_bounds__(256) rate_f64(double* report) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    double sums[32] = {};
    const double a = threadIdx.x * 1e-3, b = 1 - a;
    for (int round = 0; round < ROUNDS / 4; ++round)
#pragma unroll
        for (int i = 0; i < 32; i += 4)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %4, %5}, {%5, %4}, {%0, %1, %2, %3};"
                         : "+d"(sums[i]), "+d"(sums[i + 1]), "+d"(sums[i + 2]), "+d"(sums[i + 3]) : "d"(a), "d"(b));
    conclude(report, sums, 2.0 * 16 * 8 * 8 * 8 * (ROUNDS / 4) * 8);
#elif defined(HIPDRIVER_HAS_MFMA_F64)
    const double a = threadIdx.x * 1e-3;
    matrix_products<double, 4>(report, [a](auto sum) { return __builtin_amdgcn_mfma_f64_16x16x4f64(a, 1 - a, sum, 0, 0, 0); });
#else
    multiply_adds<double>(report);
#endif
}

__global__ void __launch_bounds__(256) rate_f16(double* report) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
    __shared__ __align__(1024) __half values[256 * 64];
    for (int at = threadIdx.x; at < 256 * 64; at += 256) values[at] = __half(float(at * 2654435761u >> 20) / 2048 - 1);
    asm volatile("fence.proxy.async.shared::cta;");
    __syncthreads();
    float sums[128] = {};
    const uint64_t matrix = hopper::describe(hopper::shared_address(values), 1024, 16);
    hopper::begin_products();
#pragma unroll 4
    for (int round = 0; round < ROUNDS / 4; ++round) hopper::multiply<__half, true, true>(sums, matrix + round % 4 * 2, matrix + round % 4 * 2);
    hopper::commit_products();
    hopper::await_products<0>();
    hopper::pin(sums);
    conclude(report, sums, 2.0 * 64 * 256 * 16 * (ROUNDS / 4) * 2);
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    float sums[32] = {};
    const unsigned a = 0x3c003800 + threadIdx.x, b = a ^ 0x8000;
    for (int round = 0; round < ROUNDS; ++round)
#pragma unroll
        for (int i = 0; i < 32; i += 4)
            asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %4, %5}, {%5, %4}, {%0, %1, %2, %3};"
                         : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]) : "r"(a), "r"(b));
    conclude(report, sums, 2.0 * 16 * 8 * 16 * 8 * ROUNDS * 8);
#elif defined(__gfx950__)
    // Twice as deep as the instruction below, which reaches only half of this GPU's peak.
    const Vector<_Float16, 8> a = _Float16(threadIdx.x * 1e-3f);
    matrix_products<float, 32>(report, [a](auto sum) { return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, -a, sum, 0, 0, 0); });
#elif defined(HIPDRIVER_HAS_MFMA)
    const Vector<_Float16, 4> a = _Float16(threadIdx.x * 1e-3f);
    matrix_products<float, 16>(report, [a](auto sum) { return __builtin_amdgcn_mfma_f32_16x16x16f16(a, -a, sum, 0, 0, 0); });
#else
    report[0] = 0;
#endif
}
