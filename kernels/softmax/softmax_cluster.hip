// Softmax of long contiguous rows, each shared among the blocks of a cluster. The blocks keep the row in their registers
// and exchange their Parts through shared memory, so that memory is read once and one launch is enough.
//
// Many small blocks are faster than a few large ones, since one can load while another computes. Each takes a `portion`
// of whole 128-byte lines.

// op: softmax
// types: f32 f64 f16 bf16
// algorithm: accurate log
// define: IS_LOG = algorithm == 2, HAS_BETA = beta != 0
// define: ALIGNED = length * itemsize % 16 == 0, PACKS = cdiv(length * itemsize, 16)
// requires: arch == sm_90
// requires: length * itemsize > 32768 and length * itemsize <= 1 << 20
// requires: length * itemsize > 65536 or outer < processors
// define: SHARE = outer < processors and PACKS <= 8192 ? 4 : 8, THREADS = max(1 << clog2(cdiv(PACKS, 8 * SHARE)), 128)
// define: BLOCKS = cdiv(PACKS, SHARE * THREADS)
// bind: portion = cdiv(PACKS, 8 * BLOCKS) * 128 / itemsize
// grid: outer * BLOCKS
// block: THREADS
#include "mailbox.h"
#include "strategies.h"

template <typename T, bool IS_LOG, bool HAS_BETA, bool ALIGNED, int SHARE, int BLOCKS>
__global__ void __launch_bounds__(1024) __cluster_dims__(BLOCKS, 1, 1)
softmax_cluster(const T* __restrict__ x, T* __restrict__ y, int length, int portion, Wide<T> alpha, Wide<T> beta) {
    using Pass = Forward<T, IS_LOG, HAS_BETA>;
    using Part = typename Pass::Part;
    __shared__ __align__(16) Part of_block[BLOCKS];
    const Mailbox mailbox(sizeof(of_block), threadIdx.x == 0);

    const Size row = blockIdx.x / BLOCKS;
    const int rank = blockIdx.x % BLOCKS;
    const int first = rank * portion;
    reduce_and_map<SHARE, ALIGNED, false>(Pass{x, y, alpha, beta}, row * length + first, min(length - first, portion), [&](Part part) {
        part = reduce_row(part);
        mailbox.await_others();
        if (threadIdx.x < BLOCKS) mailbox.send(threadIdx.x, &of_block[rank], part);
        mailbox.await_mail();
        const int block = threadIdx.x % LARGEST_CLUSTER;
        return reduce_lanes(block < BLOCKS ? of_block[block] : Part::empty(), LARGEST_CLUSTER);
    });
}
