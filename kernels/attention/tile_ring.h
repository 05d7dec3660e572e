// Tiles of one head of q, k or v on their way through shared memory, by Hopper's bulk copy engine.
#pragma once

#include "../gemm/warpgroup_tile.h"

// Tiles of ROWS x WIDTH, as boxes of 64 channels, with a pair of barriers that say when each is full and when it is
// free. The thread that fills them and the two warpgroups that read them each keep their own place in the ring.
template <int ROWS, int WIDTH, int STAGES> struct TileRing {
    static constexpr int BOX = ROWS * 128, TILE = WIDTH / 64 * BOX, BYTES = STAGES * TILE, BARRIER_BYTES = 16 * STAGES;
    unsigned tiles, barriers;
    int stage = 0, parity = 0;

    __device__ unsigned address() const { return tiles + stage * TILE; }
    __device__ unsigned full(int which) const { return barriers + 16 * which; }
    __device__ unsigned free(int which) const { return full(which) + 8; }
    __device__ void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }

    __device__ void open() const {
        for (int each = 0; each < STAGES; ++each) bulk::init(full(each), 1), bulk::init(free(each), 2);
    }

    // What lies outside the tensor arrives as zeros.
    __device__ void request(const TensorMap& map, int first_row, int head, int z) {
        bulk::await(free(stage), parity ^ 1);
        bulk::expect(full(stage), TILE);
#pragma unroll
        for (int box = 0; box < WIDTH / 64; ++box)
            asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2];"
                         ::"r"(address() + box * BOX), "l"(&map), "r"(full(stage)), "r"(64 * box), "r"(first_row), "r"(head), "r"(z) : "memory");
        advance();
    }

    __device__ void await() const { bulk::await(full(stage), parity); }
    __device__ void release() {
        if (threadIdx.x % 128 == 0) bulk::arrive(free(stage));
        advance();
    }
};

template <int HEIGHT, int WIDTH, int KEYS> struct Rings {
    using Queries = TileRing<HEIGHT, WIDTH, WIDTH == 256 ? 1 : 2>;
    using Keys = TileRing<KEYS, WIDTH, WIDTH == 64 ? 4 : 2>;
    Keys keys, values;
    Queries queries;

    // All threads of a block call this. It takes at most 194 KB of dynamic shared memory.
    __device__ static Rings open() {
        extern __shared__ char dynamic[];
        const unsigned first = (hopper::shared_address(dynamic) + 1023) & ~1023u, barriers = first + 2 * Keys::BYTES + Queries::BYTES;
        const Rings rings{{first, barriers}, {first + Keys::BYTES, barriers + Keys::BARRIER_BYTES}, {first + 2 * Keys::BYTES, barriers + 2 * Keys::BARRIER_BYTES}};
        if (threadIdx.x == 0) {
            rings.keys.open(), rings.values.open(), rings.queries.open();
            asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
        }
        __syncthreads();
        return rings;
    }
};
