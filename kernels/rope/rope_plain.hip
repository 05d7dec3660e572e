// One thread for each pair. It takes every forward problem, in place too.

// op: rope
// types: f32 f16 bf16
// algorithm: half interleaved full
// define: PAIRING = algorithm
// grid: cdiv(tokens * heads * head_dim / 2, 256)
// block: 256
// align: 1
#include "rotation.h"

template <typename T, typename Table, typename Index, int PAIRING>
__global__ void rope_plain(const T* x, T* y, const Table* cos, const Table* sin, const Index* positions,
                           bool with_positions, Size tokens, Size heads, Size head_dim, bool inplace) {
    rotate<1, PAIRING, false>(x, y, cos, sin, with_positions ? positions : nullptr, tokens, heads, head_dim);
}
