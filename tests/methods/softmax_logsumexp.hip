// exp(x - logsumexp), in base 2, with cooperative groups. It loses accuracy at large offsets, which only --strict minds.

// op: softmax
// types: f32 bf16
// grid: outer
// block: 32
#include <cfloat>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

template <typename T> __global__ void softmax(const T* x, T* y, int length) {
    auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    x += size_t(blockIdx.x) * length, y += size_t(blockIdx.x) * length;
    float top = -FLT_MAX, sum = 0;
    for (int i = tile.thread_rank(); i < length; i += 32) top = fmaxf(top, float(x[i]) * 1.44269504f);
    top = cg::reduce(tile, top, cg::greater<float>());
    for (int i = tile.thread_rank(); i < length; i += 32) sum += exp2f(float(x[i]) * 1.44269504f - top);
    float shift = top + log2f(cg::reduce(tile, sum, cg::plus<float>()));
    for (int i = tile.thread_rank(); i < length; i += 32) y[i] = T(exp2f(float(x[i]) * 1.44269504f - shift));
}
