// One thread for as many pairs as fill two 16-byte packs.

// op: rope
// types: f32 f16 bf16
// algorithm: half interleaved full
// define: PAIRING = algorithm, THREADS = tokens * heads * head_dim * itemsize / 32
// requires: head_dim * itemsize % 32 == 0 and THREADS < 1 << 31
// grid: cdiv(THREADS, 128)
// block: 128
#include "rotation.h"

template <typename T, typename Table, typename Index, int PAIRING>
__global__ void __launch_bounds__(128)
rope_packed(const T* x, T* y, const Table* cos, const Table* sin, const Index* positions, bool with_positions,
            unsigned tokens, unsigned heads, unsigned head_dim, bool inplace) {
    rotate<16 / sizeof(T), PAIRING, false>(x, y, cos, sin, with_positions ? positions : nullptr, tokens, heads, head_dim);
}
