// What a fused gemm does besides its product: D = scale_d activation(alpha (scale_a A) (scale_b B) + beta C + bias).
#pragma once

#include "../activ/functions.h"
#include "operands.h"

enum Scaling { UNSCALED, BY_TENSOR, BY_VECTOR, BY_BLOCK, BY_TILE };
enum Activation { NO_ACTIVATION, RELU, GELU, GELU_TANH, SILU };

constexpr int SCALE_BLOCK = 128;

// The type that sums of T are kept in.
template <typename T> using SumOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

// The scales of op(A)'s rows, or of op(B)'s columns. A line past the last gets the last one's.
struct Scales {
    const float* data;
    int kind;
    int lines, k;
    bool runs_along_k;

    __device__ bool is_blockwise() const { return kind >= BY_BLOCK; }

    // The factor that is the same all along k, and so can be applied to the finished sum.
    __device__ float of_line(int line) const {
        if (kind == BY_VECTOR) return data[min(line, lines - 1)];
        return kind == BY_TENSOR ? *data : 1;
    }

    // The factor of one block along k, in matrix z of the batch.
    __device__ float of_block(Size z, int line, int block) const {
        if (!is_blockwise()) return 1;
        const int blocks = cdiv(k, SCALE_BLOCK), last = min(line, lines - 1);
        const int own = kind == BY_TILE ? last / SCALE_BLOCK : last, count = kind == BY_TILE ? cdiv(lines, SCALE_BLOCK) : lines;
        return data[z * count * blocks + (runs_along_k ? Size(own) * blocks + block : Size(block) * count + own)];
    }
};

template <typename Real> __device__ inline Real activate(int activation, Real z) {
    switch (activation) {
    case RELU: return z > 0 ? z : 0;
    case GELU: return activ::gelu(z);
    case GELU_TANH: return activ::gelu_tanh(z);
    case SILU: return activ::silu(z);
    default: return z;
    }
}

// Turns finished sums into elements of D. A tile can store into it as it does into an Output.
template <typename Out, typename Bias, typename Sum = float> struct FusedOutput {
    Output<Out, Sum> plain;
    Scales scales_a, scales_b;
    const Bias* bias;  // This and the next may be null.
    const float* scale_d;
    int activation;

    // N neighbours in a row; those outside D are dropped.
    template <int N> __device__ void store(Size row, Size col, const Sum (&sums)[N]) const {
        if (row >= plain.m || col >= plain.n) return;
        const Sum of_row = plain.alpha * scales_a.of_line(row), last_factor = scale_d ? *scale_d : 1;
        Pack<Out, N> results = {};
#pragma unroll
        for (int i = 0; i < N; ++i) {
            if (col + i >= plain.n) break;
            Sum z = of_row * scales_b.of_line(col + i) * sums[i];
            if (plain.beta != 0) z += plain.beta * Sum(plain.c[row * plain.ldc + col + i]);
            if (bias) z += Sum(bias[col + i]);
            results.at[i] = Out(last_factor * activate(activation, z));
        }
        Out* to = plain.d + row * plain.ldd + col;
        store_pack(to, plain.n - col, is_aligned(to, alignof(Pack<Out, N>)), results);
    }
};
