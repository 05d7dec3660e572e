// gemm_wgmma for rows that the copy engine cannot take, because they do not start at multiples of 16 bytes.
// A first launch copies A and B into the workspace as whole boxes, padded with zeros and swizzled.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch == sm_90
// requires: m >= 64 and n >= 64 and k >= 128 and alpha != 0
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0, DOWN = cdiv(m, 128), ELEMENT = dtype
// define: WIDTH = batch * DOWN * cdiv(n, 256) >= 2 * processors ? 256 : batch * DOWN * cdiv(n, 64) > processors ? 128 : 64
// bind: strips_a = 2 * DOWN, strips_b = cdiv(n, WIDTH) * WIDTH / 64, slices = cdiv(k, 64)
// workspace: batch * (strips_a + strips_b) * slices * 8192
// align: 1
// launch: repack
// grid: batch * (strips_a + strips_b) * slices
// block: 256
// launch: multiply_boxes
// grid: min(batch * DOWN * cdiv(n, WIDTH), processors)
// block: 384
// shared: 226 * 1024
#include "warpgroup_tile.h"

// A block makes one box. A warp reads a row at a time, so that its loads are coalesced wherever the row starts.
template <typename T, bool A_ALONG_K, bool B_ALONG_K>
__global__ void __launch_bounds__(256)
repack(const T* a, const T* b, uint16_t* workspace, int m, int n, int k, int batch, Size lda, Size ldb, Size stride_a, Size stride_b,
       unsigned strips_a, unsigned strips_b, unsigned slices) {
    const bool is_a = blockIdx.x < batch * strips_a * slices, along_k = is_a ? A_ALONG_K : B_ALONG_K;
    const unsigned box = is_a ? blockIdx.x : blockIdx.x - batch * strips_a * slices, strips = is_a ? strips_a : strips_b;
    const int depth = box % slices * 64, line = box / slices % strips * 64, lines_left = (is_a ? m : n) - line;
    const int rows = along_k ? lines_left : k - depth, cols = along_k ? k - depth : lines_left;
    const Size ld = is_a ? lda : ldb, start = box / slices / strips * (is_a ? stride_a : stride_b) + (along_k ? line * ld + depth : depth * ld + line);
    const uint16_t* from = reinterpret_cast<const uint16_t*>(is_a ? a : b) + start;

    const int first = threadIdx.x / 32, col = threadIdx.x % 32 * 2;
    unsigned pairs[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        const int row = first + 8 * i;
        pairs[i] = (row < rows && col < cols ? from[row * ld + col] : 0) | (row < rows && col + 1 < cols ? from[row * ld + col + 1] : 0) << 16;
    }
#pragma unroll
    for (int i = 0; i < 8; ++i) *reinterpret_cast<unsigned*>(workspace + Size(blockIdx.x) * 4096 + (first + 8 * i) * 64 + (col ^ first * 8)) = pairs[i];
}

template <typename Out, typename ELEMENT, bool A_ALONG_K, bool B_ALONG_K, int WIDTH>
__global__ void __launch_bounds__(384, 1)
multiply_boxes(const char* workspace, const Out* c, Out* d, int m, int n, int k, int batch, Size ldc, Size ldd, Size stride_c, Size stride_d,
               float alpha, float beta, int strips_a, int strips_b, int slices) {
    using Tile = WarpgroupTile<ELEMENT, A_ALONG_K, B_ALONG_K, 128, WIDTH, false>;
    const Boxes a{workspace, strips_a, slices}, b{workspace + Size(batch) * strips_a * slices * 8192, strips_b, slices};
    Tile::run(a, b, m, n, k, batch, 1, slices, [&](const typename Tile::Sums& sums, TilePlace place, int) __attribute__((always_inline)) {
        Tile::store(Output<Out, float>{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta}, sums, place);
    });
}
