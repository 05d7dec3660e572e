// FlashAttention in f16 and bf16 on Hopper: wgmma, fed by the bulk copy engine.
//
// A block stays on its multiprocessor and takes one strip of 128 queries after another. Under the causal mask it takes
// them in pairs, a long one and a short one, so that all pairs cost the same. One thread asks for q, and for keys and
// values into two rings of stages. Two further warpgroups have 64 queries each. While one works out its softmax, the
// tensor cores finish its product with the values before, and then take the other's two products.

// op: attention
// types: f16 bf16
// layout: bshd bhsd
// requires: arch == sm_90
// requires: head_dim % 8 == 0 and head_dim <= 256 and scale > 0 and seq_q > 32 and seq_k > 0
// define: WIDTH = head_dim <= 64 ? 64 : head_dim <= 128 ? 128 : 256, KEYS = WIDTH == 256 ? 64 : 128
// define: STRIPS = cdiv(seq_q, 128), IS_PAIRED = causal and batch * heads * STRIPS > processors
// bind: is_paired = IS_PAIRED
// tensor-map: map_q = q, 64, 128
// tensor-map: map_k = k, 64, KEYS
// tensor-map: map_v = v, 64, KEYS
// grid: min(batch * heads * cdiv(STRIPS, IS_PAIRED ? 2 : 1), processors)
// block: 384
// shared: 226 * 1024
#include "../gemm/warpgroup_tile.h"
#include "fragments.h"
#include "heads.h"

constexpr int HEIGHT = 128, GROUPS = 2;

// Tiles of ROWS x WIDTH in shared memory, as boxes of 64 channels, with a pair of barriers that say when each is full
// and when it is free. The thread that fills them and those that read them each keep their own place in the ring.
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
        for (int each = 0; each < STAGES; ++each) bulk::init(full(each), 1), bulk::init(free(each), GROUPS);
    }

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

// The two warpgroups take turns at starting their products, through the named barriers 1 and 2.
__device__ inline void await_turn(int group) { asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory"); }
__device__ inline void pass_turn(int group) { asm volatile("bar.arrive %0, 256;" ::"r"(2 - group) : "memory"); }

struct Strip { int z, head, first_query, tiles; };

template <typename T, int WIDTH, int KEYS>
__global__ void __launch_bounds__(128 + 128 * GROUPS, 1)
attention_wgmma(const __grid_constant__ TensorMap map_q, const __grid_constant__ TensorMap map_k, const __grid_constant__ TensorMap map_v,
                T* o, float* lse, int batch, int heads, int kv_heads, int seq_q, int seq_k, int head_dim, float scale, bool causal, int layout, bool is_paired) {
    using QueryRing = TileRing<HEIGHT, WIDTH, 1>;
    using KeyRing = TileRing<KEYS, WIDTH, WIDTH == 256 ? 2 : 3>;
    extern __shared__ char dynamic[];
    const unsigned start = (hopper::shared_address(dynamic) + 1023) & ~1023u, barriers = start + QueryRing::BYTES + 2 * KeyRing::BYTES;
    KeyRing keys{start, barriers}, values{start + KeyRing::BYTES, barriers + KeyRing::BARRIER_BYTES};
    QueryRing queries{start + 2 * KeyRing::BYTES, barriers + 2 * KeyRing::BARRIER_BYTES};
    if (threadIdx.x == 0) {
        bulk::prefetch(map_q), bulk::prefetch(map_k), bulk::prefetch(map_v);
        queries.open(), keys.open(), values.open();
        asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();

    // A strip that sees no key still takes one tile, all of it masked.
    const auto for_each_strip = [&](auto work) __attribute__((always_inline)) {
        const unsigned strips = (seq_q + HEIGHT - 1) / HEIGHT, tasks_of_head = is_paired ? (strips + 1) / 2 : strips;
        for (unsigned task = blockIdx.x; task < batch * heads * tasks_of_head; task += gridDim.x) {
            const unsigned head = task / tasks_of_head, shorter = task % tasks_of_head, longer = strips - 1 - shorter;
            const int sides = is_paired && shorter != longer ? 2 : 1;
#pragma unroll 1
            for (int side = 0; side < sides; ++side) {
                const int first_query = (side ? shorter : longer) * HEIGHT;
                const int tiles = cdiv(keys_seen(first_query + HEIGHT - 1, seq_q, seq_k, causal), KEYS);
                work(Strip{int(head / heads), int(head % heads), first_query, max(tiles, 1)});
            }
        }
    };

    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 0)
            for_each_strip([&](Strip strip) __attribute__((always_inline)) {
                const int kv_head = strip.head / (heads / kv_heads);
                for (int tile = 0; tile < strip.tiles; ++tile) {
                    keys.request(map_k, tile * KEYS, kv_head, strip.z);
                    if (tile == 0) queries.request(map_q, strip.first_query, strip.head, strip.z);
                    values.request(map_v, tile * KEYS, kv_head, strip.z);
                }
            });
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        const int group = __shfl(threadIdx.x / 128 - 1, 0);  // The shuffle tells the compiler that all lanes agree.
        if (group == 1) pass_turn(group);
        for_each_strip([&](Strip strip) __attribute__((always_inline)) {
            const int own_query = strip.first_query + 64 * group + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4;
            int unseen[2] = {int(keys_seen(own_query, seq_q, seq_k, causal)), int(keys_seen(own_query + 8, seq_q, seq_k, causal))};
            const int whole_tiles = keys_seen(strip.first_query + 64 * group, seq_q, seq_k, causal) / KEYS;
            OnlineSoftmax softmax(scale);
            float scores[KEYS / 2], sums[WIDTH / 2] = {};
            unsigned weights[KEYS / 16][4];

            // In a descriptor, 16 channels further is 2, a box further is BOX / 16, and 16 keys down is 128.
            const auto start_scores = [&]() __attribute__((always_inline)) {
                const uint64_t left = hopper::describe(queries.address() + group * 64 * 128, 1024, 0), right = hopper::describe(keys.address(), 1024, 0);
                hopper::begin_products();
                hopper::multiply_afresh<T, true, true>(scores, left, right);
#pragma unroll
                for (int step = 1; step < WIDTH / 16; ++step)
                    hopper::multiply<T, true, true>(scores, left + step / 4 * QueryRing::BOX / 16 + step % 4 * 2, right + step / 4 * KeyRing::BOX / 16 + step % 4 * 2);
                hopper::commit_products();
            };
            const auto start_sums = [&]() __attribute__((always_inline)) {
                const uint64_t right = hopper::describe(values.address(), 1024, KeyRing::BOX);
                hopper::pin(sums);
                hopper::begin_products();
#pragma unroll
                for (int step = 0; step < KEYS / 16; ++step) hopper::multiply_registers<T>(sums, weights[step], right + step * 128);
                hopper::commit_products();
            };
            const auto weigh = [&](int tile) __attribute__((always_inline)) {
                hopper::pin(scores);
                keys.release();
                if (tile == strip.tiles - 1) queries.release();
                if (tile >= whole_tiles) mask(scores, {unseen[0] - tile * KEYS, unseen[1] - tile * KEYS});
                softmax.weigh(scores);
            };
            const auto await_sums = [&]() __attribute__((always_inline)) {
                hopper::await_products<0>();
                hopper::pin(sums);
                values.release();
            };

            keys.await();
            queries.await();
            start_scores();
            hopper::await_products<0>();
            weigh(0);
            round_weights<T>(weights, scores);
            for (int tile = 1; tile < strip.tiles; ++tile) {
                keys.await();
                await_turn(group);
                start_scores();
                softmax.rescale(sums);
                values.await();
                start_sums();
                pass_turn(group);
                hopper::await_products<1>();
                weigh(tile);
                hopper::pin(scores);
                await_sums();
                round_weights<T>(weights, scores);
            }
            softmax.rescale(sums);
            values.await();
            start_sums();
            softmax.finish();
            await_sums();

            const Axes axes{heads, seq_q, head_dim, layout};
#pragma unroll
            for (int h = 0; h < 2; ++h) {
                const int query = own_query + 8 * h;
                float* own_lse = lse + (Size(strip.z) * heads + strip.head) * seq_q + query;
                if (query < seq_q) softmax.store(h, sums, o + axes.offset(strip.z, strip.head, query), own_lse, head_dim);
            }
        });
        if (group == 0) await_turn(group);  // The last turn that was passed.
    }
}
