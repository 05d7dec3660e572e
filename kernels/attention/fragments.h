// The online softmax of 16 rows, on the sums that NVIDIA's tensor cores leave in a warp's registers.
//
// In sums[4 j + 2 h + i], lane l has row l / 4 + 8 h and column 8 j + 2 (l % 4) + i. So it has a share of two rows.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

__device__ inline float quick_exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

template <typename T> __device__ inline unsigned rounded_pair(float low, float high) {
    unsigned pair;
    if constexpr (std::is_same_v<T, __half>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// Hides all but the first seen[h] of a tile's keys.
template <int COUNT> __device__ inline void mask(float (&scores)[COUNT], const int (&seen)[2]) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        if (i / 4 * 8 + i % 2 >= seen[i / 2 % 2] - int(threadIdx.x % 4 * 2)) scores[i] = -INFINITY;
}

// Two sums are one register of the next product's left operand, and four registers cover 16 keys.
template <typename T, int COUNT> __device__ inline void round_weights(unsigned (&into)[COUNT / 8][4], const float (&weights)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT / 2; ++i) into[i / 4][i % 4] = rounded_pair<T>(weights[2 * i], weights[2 * i + 1]);
}

struct OnlineSoftmax {
    static constexpr float LOG2_E = 1.4426950408889634f, LN_2 = 0.6931471805599453f;

    // Scores times `factor` are exponents of 2. The scale must be positive, so that it may wait until after the maximum.
    float factor;
    float top[2], total[2], shrink[2];

    // With a finite top, a row that has seen no key needs no case of its own: its weights are simply 0.
    __device__ OnlineSoftmax(float scale) : factor(scale * LOG2_E) {
        top[0] = top[1] = std::numeric_limits<float>::lowest();
        total[0] = total[1] = 0;
    }

    // Turns a tile's scores into weights. The sums of earlier tiles must then be rescaled.
    template <int COUNT> __device__ void weigh(float (&scores)[COUNT]) {
#pragma unroll
        for (int h = 0; h < 2; ++h) {
            float largest = fmaxf(scores[2 * h], scores[2 * h + 1]);
#pragma unroll
            for (int i = 4 + 2 * h; i < COUNT; i += 4) largest = fmaxf(largest, fmaxf(scores[i], scores[i + 1]));
            largest = fmaxf(largest, __shfl_xor(largest, 1));
            largest = fmaxf(largest, __shfl_xor(largest, 2));
            const float new_top = fmaxf(top[h], largest * factor);
            shrink[h] = quick_exp2(top[h] - new_top);
            top[h] = new_top;
            total[h] *= shrink[h];
        }
#pragma unroll
        for (int i = 0; i < COUNT; ++i) {
            scores[i] = quick_exp2(fmaf(scores[i], factor, -top[i / 2 % 2]));
            total[i / 2 % 2] += scores[i];
        }
    }

    template <int COUNT> __device__ void rescale(float (&sums)[COUNT]) const {
#pragma unroll
        for (int i = 0; i < COUNT; ++i) sums[i] *= shrink[i / 2 % 2];
    }

    // After the last tile, gives each lane its rows' whole totals.
    __device__ void finish() {
#pragma unroll
        for (float& each : total) {
            each += __shfl_xor(each, 1);
            each += __shfl_xor(each, 2);
        }
    }

    // Writes this lane's share of its row h, which starts at `o`. head_dim is a multiple of 8.
    template <typename Out, int COUNT> __device__ void store(int h, const float (&sums)[COUNT], Out* o, float* lse, int head_dim) const {
        const float share = total[h] > 0 ? __fdividef(1, total[h]) : 0;
        o += threadIdx.x % 4 * 2;
#pragma unroll
        for (int j = 0; j < COUNT / 4; ++j) {
            if (8 * j >= head_dim) continue;
            const float low = share * sums[4 * j + 2 * h], high = share * sums[4 * j + 2 * h + 1];
            if constexpr (sizeof(Out) == 2) *reinterpret_cast<unsigned*>(o + 8 * j) = rounded_pair<Out>(low, high);
            else *reinterpret_cast<float2*>(o + 8 * j) = {low, high};
        }
        if (threadIdx.x % 4 == 0) *lse = (top[h] + __log2f(total[h])) * LN_2;
    }
};
