// How the blocks of a cluster tell each other their Parts: each writes into the others' shared memory, and a barrier
// there counts the bytes that arrive. The cluster's own barrier would do too, but it costs a fence on all of memory.
#pragma once

#include <hipdriver/barriers.h>

// The most blocks that a cluster may have on every GPU that has clusters.
constexpr int LARGEST_CLUSTER = 8;

// It serves once. Every thread of the cluster makes it at the start, and later calls await_others and await_mail.
class Mailbox {
public:
    // `bytes` is all that this block will be sent. One thread of the block `is_first`.
    __device__ Mailbox(int bytes, bool is_first) {
        __shared__ uint64_t barrier;
        address = __cvta_generic_to_shared(&barrier);
        if (is_first) {
            bulk::init(address, 1);
            bulk::expect(address, bytes);
            asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
        }
        bulk::announce_start();
    }

    // Nothing may be sent until every block has made its mailbox.
    __device__ void await_others() const { bulk::await_start(); }

    // Writes the value to where `place` is in the shared memory of the cluster's block `rank`.
    template <typename Value> __device__ void send(int rank, Value* place, Value value) const {
        struct Pieces { uint64_t at[sizeof(Value) / 8]; };
        unsigned to = __cvta_generic_to_shared(place);
#pragma unroll
        for (uint64_t piece : hipdriver::bit_cast<Pieces>(value).at) {
            asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];"
                         ::"r"(in_block(rank, to)), "l"(piece), "r"(in_block(rank, address)) : "memory");
            to += sizeof(piece);
        }
    }

    __device__ void await_mail() const { bulk::await(address, 0); }

private:
    unsigned address;

    __device__ static unsigned in_block(int rank, unsigned own_address) {
        unsigned theirs;
        asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(theirs) : "r"(own_address), "r"(rank));
        return theirs;
    }
};
