// y = activation(gate) * up, for one element and for one pack.
#pragma once

#include "../activ/functions.h"

using namespace kit;

enum Activation { SILU, GELU, GELU_TANH };

template <typename T> __device__ inline T gated(int activation, T gate, T up) {
    const Wide<T> x = Wide<T>(gate);
    const Wide<T> activated = activation == SILU ? activ::silu(x) : activation == GELU ? activ::gelu(x) : activ::gelu_tanh(x);
    return T(activated * Wide<T>(up));
}

// Takes the first `count` elements, or a whole pack if there are more. One branch leaves both loads in flight together.
template <typename T> __device__ inline void gate_pack(int activation, const T* gate, const T* up, T* y, Size count, bool aligned) {
    constexpr int N = 16 / sizeof(T);
    if (!aligned || count < N) {
#pragma unroll
        for (int i = 0; i < N; ++i)
            if (i < count) y[i] = gated(activation, gate[i], up[i]);
        return;
    }
    const Pack<T> gates = load_whole<N>(gate), ups = load_whole<N>(up);
    Pack<T> results;
#pragma unroll
    for (int i = 0; i < N; ++i) results.at[i] = gated(activation, gates.at[i], ups.at[i]);
    store_whole(y, results);
}
