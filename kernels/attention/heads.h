// Where attention's rows lie, in either layout, and which keys each query sees.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

enum Layout { BSHD, BHSD };

// One of q, k, v and o, as [batch, heads, length, head_dim] in some order. Offsets count elements.
struct Axes {
    Size heads, length, head_dim;
    int layout;

    __device__ Size between_rows() const { return layout == BHSD ? head_dim : heads * head_dim; }
    __device__ Size offset(Size z, Size head, Size position) const {
        return (layout == BHSD ? (z * heads + head) * length + position : (z * length + position) * heads + head) * head_dim;
    }
};

// A query sees so many keys, the first ones. The causal mask is aligned at the bottom right.
__device__ inline Size keys_seen(Size query, Size seq_q, Size seq_k, bool causal) {
    return causal ? min(max(query + 1 + seq_k - seq_q, Size(0)), seq_k) : seq_k;
}

// A block's rows of q. All the heads that share a key head take turns in them, query after query, so that even one
// query fills several rows and the keys are read once for all. The last rows see most keys, and so their blocks go first.
template <int HEIGHT> struct Rows {
    Axes queries, keys;
    bool causal;
    Size group, z, kv_head, first;
    int count;

    __device__ Rows(unsigned block, const Axes& queries, const Axes& keys, bool causal) : queries(queries), keys(keys), causal(causal) {
        group = queries.heads / keys.heads;
        const unsigned strips = cdiv(queries.length * group, HEIGHT), kv_heads = keys.heads;
        z = block / strips / kv_heads;
        kv_head = block / strips % kv_heads;
        first = Size(strips - 1 - block % strips) * HEIGHT;
        count = min(queries.length * group - first, Size(HEIGHT));
    }

    __device__ Size query(int row) const { return (first + row) / group; }
    __device__ Size head(int row) const { return kv_head * group + (first + row) % group; }
    __device__ Size seen(int row) const { return keys_seen(query(row), queries.length, keys.length, causal); }
    __device__ Size most_seen() const { return seen(count - 1); }

    __device__ Size in_q(int row) const { return queries.offset(z, head(row), query(row)); }
    __device__ Size in_lse(int row) const { return (z * queries.heads + head(row)) * queries.length + query(row); }
    __device__ Size in_k() const { return keys.offset(z, kv_head, 0); }
};
