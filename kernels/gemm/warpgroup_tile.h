// Tiles on Hopper: wgmma, fed by the bulk copy engine.
//
// A block stays on its multiprocessor and takes one tile after another. One thread asks for slices, 128 bytes deep, into a
// ring of stages; each further warpgroup multiplies 64 rows of the tile. A pair of barriers for each stage says when
// it is full and when it is free. With PAIRED, two blocks take tiles one above the other, and each fetches half of
// their common B for both. Every copy is a box of 64 lines, which the engine fills with zeros outside the matrix.
// It fills slowly, so an A of fewer than 64 rows along k has boxes of just its own height, and its tensor map must say
// so. What lies below them in shared memory reaches only rows that D does not have.
#pragma once

#include <hipdriver/barriers.h>
#include <hipdriver/hopper.h>

#include "operands.h"

struct __align__(64) TensorMap { char opaque[128]; };

// In the place of a tensor map: a copy of the matrix as [batch, strips, slices] boxes, each as shared memory wants it.
struct Boxes { const char* first; int strips, slices; };

namespace bulk {

__device__ inline void prefetch(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

template <bool ALONG_K, bool TO_BOTH> __device__ inline void load(unsigned to, const TensorMap& map, unsigned barrier, int line, int depth, int z) {
    const int x = ALONG_K ? depth : line, y = ALONG_K ? line : depth;
    if constexpr (TO_BOTH)
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;"
                     ::"r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z), "h"(uint16_t(3)) : "memory");
    else
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
                     ::"r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z) : "memory");
}

__device__ inline void prefetch(const Boxes&) {}

template <bool ALONG_K, bool TO_BOTH> __device__ inline void load(unsigned to, const Boxes& boxes, unsigned barrier, int line, int depth, int z) {
    static_assert(!TO_BOTH, "boxes go to one block");
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 8192, [%2];"
                 ::"r"(to), "l"(boxes.first + ((Size(z) * boxes.strips + line / 64) * boxes.slices + depth / 64) * 8192), "r"(barrier) : "memory");
}

__device__ inline void store(const TensorMap& map, unsigned from, int x, int y, int z) {
    asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1]; cp.async.bulk.commit_group;"
                 ::"l"(&map), "r"(from), "r"(x), "r"(y), "r"(z) : "memory");
}
template <int PENDING> __device__ inline void await_stores() { asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory"); }

}  // namespace bulk

template <typename T, bool A_ALONG_K, bool B_ALONG_K, int HEIGHT, int WIDTH, bool PAIRED> struct WarpgroupTile {
    // The header's `shared` must be RING + 8 * OUTBOX + 2048, for barriers and alignment.
    static constexpr int DEPTH = 128 / sizeof(T), BOX = 8192, RING = 192 * 1024, OUTBOX = 4096;
    static constexpr int GROUPS = HEIGHT / 64, BLOCKS = PAIRED ? 2 : 1, STAGE = (HEIGHT + WIDTH) / 64 * BOX, STAGES = RING / STAGE;
    using Sums = float[WIDTH / 2];
    static_assert(WIDTH / 64 % BLOCKS == 0, "each block of a pair fetches as many boxes");

    __device__ static unsigned ring() {
        extern __shared__ char dynamic[];
        return (hopper::shared_address(dynamic) + 1023) & ~1023u;
    }

    // A thread's place in the ring of stages.
    struct Ring {
        unsigned first = ring();
        int stage = 0, parity = 0;

        __device__ unsigned address() const { return first + stage * STAGE; }
        __device__ unsigned full(int which) const { return first + RING + 8 * OUTBOX + 8 * which; }
        __device__ unsigned free(int which) const { return full(STAGES + which); }

        // All threads call this first. A stage is full once `producers` threads have arrived, with all that they expect.
        __device__ void open(int producers) const {
            if (threadIdx.x == 0) {
                for (int each = 0; each < STAGES; ++each) bulk::init(full(each), producers), bulk::init(free(each), GROUPS * BLOCKS);
                asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
            }
            if (PAIRED) bulk::sync_cluster();
            else __syncthreads();
        }

        __device__ void await_free() const { bulk::await(free(stage), parity ^ 1); }
        __device__ void await_full() const { bulk::await(full(stage), parity); }

        __device__ void release(int done) const {
            if (PAIRED && threadIdx.x % 128 < 2) bulk::arrive_in_block(free(done), threadIdx.x % 128);
            if (!PAIRED && threadIdx.x % 128 == 0) bulk::arrive(free(done));
        }

        __device__ void advance() {
            if (++stage == STAGES) stage = 0, parity ^= 1;
        }
    };

    // Adds the next slices of the ring, at least one, to a warpgroup's 64 rows. What the bulk copy engine did not
    // bring needs a fence before wgmma may read it.
    template <bool NEEDS_FENCE = false> __device__ __forceinline__ static void multiply(Ring& stages, Sums& sums, int slices) {
        int previous = 0;
        hopper::pin(sums);
        for (int slice = 0; slice < slices; ++slice, stages.advance()) {
            const unsigned from = stages.address();
            const uint64_t left = hopper::describe(from + (threadIdx.x / 128 - 1) * BOX, 1024, BOX), right = hopper::describe(from + GROUPS * BOX, 1024, BOX);
            stages.await_full();
            if (NEEDS_FENCE) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
            hopper::begin_products();
#pragma unroll
            for (int step = 0; step < 4; ++step)  // 16 deeper is 32 bytes along a row, or 16 rows down.
                hopper::multiply<T, A_ALONG_K, B_ALONG_K>(sums, left + step * (A_ALONG_K ? 2 : 128), right + step * (B_ALONG_K ? 2 : 128));
            hopper::commit_products();
            hopper::await_products<1>();
            if (slice > 0) stages.release(previous);
            previous = stages.stage;
        }
        hopper::await_products<0>();
        hopper::pin(sums);
        stages.release(previous);
    }

    // Each tile's sum is cut into `parts` of `span` slices. finish(sums, place, part) gets each warpgroup's 64 rows.
    template <typename Source, typename Finish>
    __device__ __forceinline__ static void run(const Source& a, const Source& b, int m, int n, int k, int batch, int parts, int span, Finish finish) {
        const auto add = [](Ring& stages, Sums& sums, TilePlace, int first, int end) __attribute__((always_inline)) { multiply(stages, sums, end - first); };
        run(a, b, m, n, k, batch, parts, span, add, finish);
    }

    // The same, with add(stages, sums, place, first, end) in the place of `multiply`.
    template <typename Source, typename Add, typename Finish>
    __device__ __forceinline__ static void run(const Source& a, const Source& b, int m, int n, int k, int batch, int parts, int span, Add add, Finish finish) {
        const int group = threadIdx.x / 128, own_block = blockIdx.x % BLOCKS, slices = cdiv(k, DEPTH);
        const unsigned tiles = batch * cdiv(m, HEIGHT * BLOCKS) * cdiv(n, WIDTH);
        if (threadIdx.x == 0) bulk::prefetch(a), bulk::prefetch(b);
        Ring stages;
        stages.open(1);

        const auto for_each_task = [&](auto work) {
            for (unsigned task = blockIdx.x / BLOCKS; task < tiles * parts; task += gridDim.x / BLOCKS) {
                TilePlace place = place_tile(task / parts, m, n, HEIGHT * BLOCKS, WIDTH);
                place.row += own_block * HEIGHT;
                const int part = task % parts;
                work(place, part, part * span, min(part * span + span, slices));
            }
        };

        if (group == 0) {
            if (WIDTH == 256 && GROUPS == 2) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
            if (threadIdx.x == 0)
                for_each_task([&](TilePlace place, int, int first, int end) {
                    for (int slice = first; slice < end; ++slice, stages.advance()) {
                        const unsigned to = stages.address(), filled = stages.full(stages.stage);
                        stages.await_free();
                        bulk::expect(filled, A_ALONG_K && m < 64 ? STAGE - GROUPS * (64 - m) * 128 : STAGE);
#pragma unroll
                        for (int box = 0; box < GROUPS; ++box) bulk::load<A_ALONG_K, false>(to + box * BOX, a, filled, place.row + 64 * box, slice * DEPTH, place.z);
#pragma unroll
                        for (int i = 0; i < WIDTH / 64; i += BLOCKS) {
                            const int box = i + own_block;
                            bulk::load<B_ALONG_K, PAIRED>(to + (GROUPS + box) * BOX, b, filled, place.col + 64 * box, slice * DEPTH, place.z);
                        }
                    }
                });
        } else {
            if (WIDTH == 256 && GROUPS == 2) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
            for_each_task([&](TilePlace place, int part, int first, int end) __attribute__((always_inline)) {
                Sums sums = {};
                place.row += (group - 1) * 64;
                add(stages, sums, place, first, end);
                finish(sums, place, part);
            });
            bulk::await_stores<0>();
        }
        if (PAIRED) bulk::sync_cluster();  // The other block may still signal this one's barriers.
    }

    // For any output, straight from the registers.
    template <typename Destination> __device__ __forceinline__ static void store(const Destination& output, const Sums& sums, TilePlace place) {
        const Size row = place.row + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4, col = place.col + threadIdx.x % 4 * 2;
#pragma unroll
        for (int i = 0; i < WIDTH / 2; i += 2) output.template store<2>(row + i / 2 % 2 * 8, col + i / 4 * 8, {sums[i], sums[i + 1]});
    }

    // For a cluster whose blocks each hold a part of one tile's sums. Every block gets a share of the columns from all,
    // in its outboxes, and adds them in a fixed order. All threads of the cluster must take part in both barriers.
    template <int PARTS, typename Out>
    __device__ __forceinline__ static void store_together(const Output<Out, float>& output, const Sums& sums, TilePlace place, int part) {
        constexpr int SHARE = WIDTH / 8 / PARTS, THREADS = 128 * GROUPS;
        static_assert(HEIGHT * WIDTH * 4 <= 8 * OUTBOX, "the outboxes must hold a tile");
        const unsigned inbox = ring() + RING + (threadIdx.x - 128) * 16;
        const Size row = place.row + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4, col = place.col + part * SHARE * 8 + threadIdx.x % 4 * 2;
        bulk::await_start();
        if (row < output.m) {
#pragma unroll
            for (int i = 0; i < WIDTH / 8; ++i)
                asm volatile("{ .reg .b32 far; mapa.shared::cluster.u32 far, %0, %1; st.shared::cluster.v4.f32 [far], {%2, %3, %4, %5}; }"
                             ::"r"(inbox + (part * SHARE + i % SHARE) * THREADS * 16), "r"(i / SHARE),
                             "f"(sums[4 * i]), "f"(sums[4 * i + 1]), "f"(sums[4 * i + 2]), "f"(sums[4 * i + 3]) : "memory");
        }
        bulk::sync_cluster();
        if (row >= output.m) return;
        const float4* received = static_cast<const float4*>(__cvta_shared_to_generic(inbox));
#pragma unroll 1
        for (int i = 0; i < SHARE; ++i) {
            float upper[2] = {}, lower[2] = {};
#pragma unroll
            for (int from = 0; from < PARTS; ++from) {
                const float4 four = received[(from * SHARE + i) * THREADS];
                upper[0] += four.x, upper[1] += four.y, lower[0] += four.z, lower[1] += four.w;
            }
            output.store(row, col + 8 * i, upper), output.store(row + 8, col + 8 * i, lower);
        }
    }

    // For alpha sums in 16 bits. Each warp hands 16 x 64 at a time to the copy engine, which writes while the next tile begins.
    template <typename Out = T>
    __device__ __forceinline__ static void store_in_bulk(const TensorMap& d, float alpha, const Sums& sums, TilePlace place) {
        const int warp = threadIdx.x / 32 - 4, lane = threadIdx.x % 32;
#pragma unroll
        for (int box = 0; box < WIDTH / 64; ++box) {
            const unsigned outbox = ring() + RING + warp * OUTBOX + box % 2 * 2048;
            if (box == 0 && WIDTH % 128) bulk::await_stores<0>();  // The tile before ended in this half too.
            else bulk::await_stores<1>();
            __syncwarp();
#pragma unroll
            for (int i = 0; i < 32; i += 2) {
                const Pack<Out, 2> pair{{Out(alpha * sums[32 * box + i]), Out(alpha * sums[32 * box + i + 1])}};
                const unsigned at = outbox + (lane / 4 + i / 2 % 2 * 8) * 128 + (i / 4 ^ lane / 4) * 16 + lane % 4 * 4;
                asm volatile("st.shared.b32 [%0], %1;" ::"r"(at), "r"(hipdriver::bit_cast<unsigned>(pair)) : "memory");
            }
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
            __syncwarp();
            if (lane == 0) bulk::store(d, outbox, place.col + 64 * box, place.row + warp % 4 * 16, place.z);
        }
    }
};
