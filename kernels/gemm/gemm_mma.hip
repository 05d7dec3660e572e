// f16 and bf16 on NVIDIA's tensor cores, from Ampere on, for any shape, transpose and alignment.
//
// Four warps share a 128 x 128 tile of D, a 64 x 64 quarter each. Slices 64 deep stream through three stages of shared
// memory by cp.async, and lie there as they do in global memory; ldmatrix transposes those that need it.

// op: gemm
// types: f16 bf16 f16->f32 bf16->f32
// requires: arch >= sm_80
// define: A_ALONG_K = trans_a == 0, B_ALONG_K = trans_b != 0
// grid: batch * cdiv(m, 128) * cdiv(n, 128)
// block: 128
// shared: 3 * 2 * 128 * 64 * 2
// align: 1
#include "warp_tile.h"

constexpr int TILE = 128, DEPTH = 64, STAGES = 3, THREADS = 128, SLICE_BYTES = TILE * DEPTH * 2;

template <typename T, typename Out, bool A_ALONG_K, bool B_ALONG_K>
__global__ void __launch_bounds__(THREADS, 2)
gemm_mma(const T* a, const T* b, const Out* c, Out* d, Size m, Size n, Size k,
         Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d, float alpha, float beta) {
    extern __shared__ __align__(128) char stages[];
    const TilePlace place = place_tile(blockIdx.x, m, n, TILE, TILE);
    const Operand<T> left{a + place.z * stride_a, lda, m}, right{b + place.z * stride_b, ldb, n};
    const bool left_aligned = left.has_aligned_packs(), right_aligned = right.has_aligned_packs();
    const int slices = alpha == 0 ? 0 : cdiv(k, DEPTH), warp = threadIdx.x / 32, warp_row = warp / 2 * 64, warp_col = warp % 2 * 64;

    const auto request = [&](int slice) {
        if (slice < slices) {
            char* stage = stages + slice % STAGES * 2 * SLICE_BYTES;
            Slice<A_ALONG_K>::fill(stage, left, left_aligned, place.row, Size(slice) * DEPTH, k);
            Slice<B_ALONG_K>::fill(stage + SLICE_BYTES, right, right_aligned, place.col, Size(slice) * DEPTH, k);
        }
        asm volatile("cp.async.commit_group;");
    };

    float sums[4][8][4] = {};
    for (int slice = 0; slice < STAGES - 1; ++slice) request(slice);
    for (int slice = 0; slice < slices; ++slice) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();  // This slice has arrived, and everyone is done with the stage that the next request takes.
        request(slice + STAGES - 1);
        const unsigned stage = __cvta_generic_to_shared(stages) + slice % STAGES * 2 * SLICE_BYTES;
        multiply_slices<T, Slice<A_ALONG_K>, Slice<B_ALONG_K>>(sums, stage, warp_row, stage + SLICE_BYTES, warp_col);
    }

    const Output<Out, float> output{c + place.z * stride_c, d + place.z * stride_d, m, n, ldc, ldd, alpha, beta};
    const Size row = place.row + warp_row + threadIdx.x % 32 / 4, col = place.col + warp_col + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 8; ++i)
#pragma unroll
        for (int j = 0; j < 8; ++j) output.template store<2>(row + 8 * i, col + 8 * j, {sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]});
}
