// Hopper's barriers: those in shared memory, which count arrivals and bytes, and that of a cluster of blocks.
#pragma once

namespace bulk {

__device__ inline void init(unsigned barrier, int arrivals) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)); }
__device__ inline void expect(unsigned barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}
__device__ inline void arrive(unsigned barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory"); }
__device__ inline void arrive_in_block(unsigned barrier, int block) {
    asm volatile("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [far]; }" ::"r"(barrier), "r"(block) : "memory");
}
__device__ inline void await(unsigned barrier, int parity) {
    asm volatile("{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra AGAIN; }" ::"r"(barrier), "r"(parity) : "memory");
}
__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
__device__ inline void announce_start() { asm volatile("barrier.cluster.arrive.relaxed;"); }
__device__ inline void await_start() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

}  // namespace bulk
