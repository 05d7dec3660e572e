// y = activation(gate) * up, for one element and for one pack.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

enum Activation { SILU, GELU, GELU_TANH };

template <typename T> __device__ inline T gated(int activation, T gate, T up) {
    using Real = Wide<T>;
    const Real x = Real(gate);
    if (activation == GELU) return T(x * (1 + erf(x * Real(0.7071067811865476))) / 2 * Real(up));
    // (1 + tanh(z)) / 2 is the sigmoid of 2 z.
    const Real z = activation == SILU ? x : Real(1.5957691216057308) * (x + Real(0.044715) * x * x * x);
    return T(x / (1 + exp(-z)) * Real(up));
}

// Takes the first `count` elements, or a whole pack if there are more.
template <typename T> __device__ inline void gate_pack(int activation, const T* gate, const T* up, T* y, Size count, bool aligned) {
    constexpr int N = 16 / sizeof(T);
    const Pack<T> gates = load_pack<N>(gate, count, aligned, T{}), ups = load_pack<N>(up, count, aligned, T{});
    Pack<T> results;
#pragma unroll
    for (int i = 0; i < N; ++i) results.at[i] = gated(activation, gates.at[i], ups.at[i]);
    store_pack(y, count, aligned, results);
}
