// Turning the pairs of a head, N at a time, in either direction.
//
// Buffers  from and to are [tokens, heads, head_dim], and may be the same. The tables are [max_position, head_dim / 2],
//          or under FULL [heads, head_dim].
// Method   A thread loads both elements of each of its pairs before it stores either.
// Numbers  Products and sums are in f32.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

enum Pairing { HALF, INTERLEAVED, FULL };

template <int N> struct Pairs { float first[N], second[N]; };

// Where the two packs lie that hold N pairs, from `pair` on, of one head.
template <int N> struct Place {
    bool are_neighbours;
    Size low, high;

    __device__ Place(int pairing, Size pair, Size head_dim)
        : are_neighbours(pairing != HALF), low(are_neighbours ? 2 * pair : pair), high(low + (are_neighbours ? N : head_dim / 2)) {}

    template <typename T> __device__ Pairs<N> load(const T* head) const {
        const Pack<T, N> packs[2] = {load_whole<N>(head + low), load_whole<N>(head + high)};
        Pairs<N> pairs;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const int first = are_neighbours ? 2 * i : i, second = are_neighbours ? first + 1 : first + N;
            pairs.first[i] = float(packs[first / N].at[first % N]);
            pairs.second[i] = float(packs[second / N].at[second % N]);
        }
        return pairs;
    }

    template <typename T> __device__ void store(T* head, const Pairs<N>& pairs) const {
        Pack<T, N> packs[2];
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const int first = are_neighbours ? 2 * i : i, second = are_neighbours ? first + 1 : first + N;
            packs[first / N].at[first % N] = T(pairs.first[i]);
            packs[second / N].at[second % N] = T(pairs.second[i]);
        }
        store_whole(head + low, packs[0]);
        store_whole(head + high, packs[1]);
    }
};

// N entries of a table whose pairs share one.
template <int N, typename Table> __device__ inline Pairs<N> load_shared(const Table* entries) {
    const Pack<Table, N> pack = load_whole<N>(entries);
    Pairs<N> pairs;
#pragma unroll
    for (int i = 0; i < N; ++i) pairs.first[i] = pairs.second[i] = float(pack.at[i]);
    return pairs;
}

// One thread's share. Count is a type that holds the number of threads: dividing in 32 bits is much faster.
template <int N, int PAIRING, bool BACKWARD, typename Count, typename T, typename Table, typename Index>
__device__ inline void rotate(const T* from, T* to, const Table* cos, const Table* sin, const Index* positions, Count tokens,
                              Count heads, Count head_dim) {
    const Count id = Count(thread_in_grid()), per_head = head_dim / (2 * N), row = id / per_head, token = row / heads;
    if (token >= tokens) return;
    const Size pair = Size(id - row * per_head) * N;
    const Place<N> place(PAIRING, pair, head_dim);
    const Pairs<N> in = place.load(from + Size(row) * head_dim);

    Pairs<N> c, s;
    if constexpr (PAIRING == FULL) {
        const Size head = Size(row - token * heads) * head_dim;
        c = place.load(cos + head);
        s = place.load(sin + head);
    } else {
        const Size entry = (positions ? Size(positions[token]) : Size(token)) * (head_dim / 2) + pair;
        c = load_shared<N>(cos + entry);
        s = load_shared<N>(sin + entry);
    }

    Pairs<N> out;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        out.first[i] = in.first[i] * c.first[i] + in.second[i] * (BACKWARD ? s.second[i] : -s.first[i]);
        out.second[i] = in.second[i] * c.second[i] + in.first[i] * (BACKWARD ? -s.first[i] : s.second[i]);
    }
    place.store(to + Size(row) * head_dim, out);
}
