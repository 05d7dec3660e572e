// A row of a block's threads for each group, which is read once if it fits their registers.
//
// Method   A thread keeps SHARE packs of 16 bytes. Any further ones are read twice, the second time from the cache.

// op: quantize
// types: f32->i8 f16->i8 bf16->i8 f32->e4m3 f16->e4m3 bf16->e4m3 f32->e5m2 f16->e5m2 bf16->e5m2 f32->e4m3fnuz f16->e4m3fnuz bf16->e4m3fnuz f32->e5m2fnuz f16->e5m2fnuz bf16->e5m2fnuz
// bind: largest = out_dtype == i8 ? 127 : out_dtype == e4m3 ? 448 : out_dtype == e4m3fnuz ? 240 : 57344
// bind: groups = rows * cols / group
// define: ALIGNED = group * itemsize % 16 == 0, PACKS = cdiv(group * itemsize, 16), SHARE = PACKS <= 64 ? 2 : 4
// define: THREADS = min(1 << clog2(cdiv(PACKS, SHARE)), 1024), ROWS = max(128 / THREADS, 1)
// grid: cdiv(rows * cols / group, ROWS)
// block: THREADS, ROWS
#include "rounding.h"

struct Peak {
    float value;

    static __device__ Peak combine(Peak p, Peak q) { return {fmaxf(p.value, q.value)}; }
    __device__ Peak exchanged(int bits) const { return {__shfl_xor(value, bits)}; }
};

template <typename T, typename Q, bool ALIGNED, int SHARE>
__global__ void __launch_bounds__(1024)
quantize_groups(const T* __restrict__ x, Q* __restrict__ q, float* __restrict__ scale, Size groups, Size group, float largest) {
    constexpr int N = 16 / sizeof(T);
    const Size id = Size(blockIdx.x) * blockDim.y + threadIdx.y, first = id * group;
    const Size length = id < groups ? group : 0;  // Threads past the last group still take part in the reduction.
    const int start = threadIdx.x * N, step = blockDim.x * N;

    Peak peak{0};
    auto load = [&](Size at) {
        return at < length ? load_pack<N>(x + first + at, ALIGNED ? N : length - at, ALIGNED, T{}) : Pack<T>{};
    };
    auto watch = [&](const Pack<T>& pack) {
#pragma unroll
        for (int i = 0; i < N; ++i) peak.value = fmaxf(peak.value, fabsf(float(pack.at[i])));
    };
    Pack<T> kept[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; ++i) kept[i] = load(start + i * step);
#pragma unroll
    for (int i = 0; i < SHARE; ++i) watch(kept[i]);
    for (Size at = start + SHARE * step; at < length; at += step) watch(load(at));

    const float own_scale = scale_for(reduce_row(peak).value, largest), inverse = 1 / own_scale;
    if (threadIdx.x == 0 && id < groups) scale[id] = own_scale;

    auto store = [&](Size at, const Pack<T>& pack) {
        if (at >= length) return;
        Pack<Q, N> codes;
#pragma unroll
        for (int i = 0; i < N; ++i) codes.at[i] = rounded<Q>(float(pack.at[i]) * inverse);
        store_pack(q + first + at, ALIGNED ? N : length - at, ALIGNED, codes);
    };
#pragma unroll
    for (int i = 0; i < SHARE; ++i) store(start + i * step, kept[i]);
    for (Size at = start + SHARE * step; at < length; at += step) store(at, load(at));
}
