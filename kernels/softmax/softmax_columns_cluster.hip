// softmax_columns for long columns. One block could keep only a narrow strip of them, and would write parts of sectors at
// both its edges. The blocks of a cluster share the length instead, so that a STRIP can be up to 256 bytes wide.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// requires: arch == sm_90
// define: N = min(max(inner & -inner, 1), 16 / itemsize), SHARE = N * itemsize == 16 ? 8 : N == 1 and itemsize <= 4 ? 32 : 16
// requires: 256 < length and length <= 4096 and inner >= 16 * N
// define: STRIP = length <= 2048 ? 256 : 128, ACROSS = min(inner / N, STRIP / max(N * itemsize, 4)), THREADS = N == 1 ? 512 : 256
// define: BLOCKS = max(min(cdiv(length * ACROSS, SHARE * THREADS), 8), 2), DOWN = cdiv(length, BLOCKS * SHARE)
// grid: cdiv(outer * inner / N, ACROSS) * BLOCKS
// block: ACROSS, DOWN
// shared: N * ACROSS * (BLOCKS + DOWN + 1) * 2 * max(itemsize, 4)
#include "columns.h"
#include "mailbox.h"

template <typename T, bool IS_LOG, bool HAS_BETA, int N, int SHARE, int BLOCKS>
__global__ void __launch_bounds__(1024) __cluster_dims__(BLOCKS, 1, 1)
softmax_columns_cluster(const T* __restrict__ x, T* __restrict__ y, Size outer, Size length, Size inner, Wide<T> alpha, Wide<T> beta) {
    using Pass = Forward<T, IS_LOG, HAS_BETA>;
    using Part = typename Pass::Part;
    extern __shared__ __align__(16) char dynamic[];
    const int lines = N * blockDim.x;
    Part* const of_block = reinterpret_cast<Part*>(dynamic);  // [BLOCKS, lines]
    Part* const table = of_block + BLOCKS * lines;
    const Mailbox mailbox(BLOCKS * lines * sizeof(Part), thread_in_block() == 0);

    reduce_and_map_columns<N, SHARE, false, BLOCKS>(Pass{x, y, alpha, beta}, outer, length, inner, [&](Part (&parts)[N]) {
        mailbox.await_others();
        reduce_columns(parts, table, 0, [&](int line, Part part) {
#pragma unroll
            for (int rank = 0; rank < BLOCKS; ++rank) mailbox.send(rank, &of_block[blockIdx.x % BLOCKS * lines + line], part);
        });
        mailbox.await_mail();
        // The finished Parts take the place of the first block's.
        for (int line = thread_in_block(); line < lines; line += blockDim.x * blockDim.y) {
            Part part = of_block[line];
#pragma unroll
            for (int rank = 1; rank < BLOCKS; ++rank) part = Part::combine(part, of_block[rank * lines + line]);
            of_block[line] = Pass::finish(part);
        }
        __syncthreads();
#pragma unroll
        for (int j = 0; j < N; ++j) parts[j] = of_block[line_of(j)];
    });
}
