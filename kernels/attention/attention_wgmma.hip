// FlashAttention in f16 and bf16 on Hopper: wgmma, fed by the bulk copy engine.
//
// A block stays on its multiprocessor and takes one strip of 128 queries after another. Under the causal mask it takes
// them in pairs, a long one and a short one, so that all pairs cost the same. The first warpgroup asks for q, keys and
// values, into a ring of stages each. Two further warpgroups have 64 queries each. While one works out its softmax, the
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
// shared: 194 * 1024
#include "fragments.h"
#include "heads.h"
#include "tile_ring.h"

constexpr int HEIGHT = 128;

// The strips of queries that a block takes, one after another.
template <int KEYS> struct Strips {
    int heads, all_heads, seq_q, seq_k;
    bool causal, is_paired;
    unsigned task = blockIdx.x;
    bool is_second = false;
    int z, head, first_query, tiles, whole_tiles;

    // Moves to the next strip, if there is one. One that sees no key still takes a tile, all of it masked.
    __device__ bool next() {
        const unsigned strips = (seq_q + HEIGHT - 1) / HEIGHT, tasks_of_head = is_paired ? (strips + 1) / 2 : strips;
        const unsigned any_head = task / tasks_of_head, shorter = task % tasks_of_head, longer = strips - 1 - shorter;
        if (any_head >= all_heads) return false;
        z = any_head / heads;
        head = any_head % heads;
        first_query = (is_second ? shorter : longer) * HEIGHT;
        tiles = max((seen(HEIGHT - 1) + KEYS - 1) / KEYS, 1);
        whole_tiles = seen(0) / KEYS;
        is_second = is_paired && !is_second && shorter != longer;
        if (!is_second) task += gridDim.x;
        return true;
    }

    __device__ int seen(int row) const { return keys_seen(first_query + row, seq_q, seq_k, causal); }
};

// One of the two warpgroups that compute. They take turns at starting products, through the named barriers 1 and 2.
template <typename T, int WIDTH, int KEYS> struct Warpgroup {
    using Shared = Rings<HEIGHT, WIDTH, KEYS>;
    Shared rings;
    OnlineSoftmax softmax;
    int group = __shfl(threadIdx.x / 128 - 1, 0);  // The shuffle tells the compiler that all lanes agree.
    float scores[KEYS / 2], sums[WIDTH / 2];
    unsigned weights[KEYS / 16][4];

    __device__ Warpgroup(const Shared& rings, float scale) : rings(rings), softmax(scale) {}

    __device__ int own_row() const { return 64 * group + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4; }
    __device__ void await_turn() const { asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory"); }
    __device__ void pass_turn() const { asm volatile("bar.arrive %0, 256;" ::"r"(2 - group) : "memory"); }

    // In a descriptor, 16 channels further is 2, a box further is BOX / 16, and 16 keys down is 128.
    __device__ __forceinline__ void start_scores() {
        const uint64_t left = hopper::describe(rings.queries.address() + group * 64 * 128, 1024, 0), right = hopper::describe(rings.keys.address(), 1024, 0);
        hopper::begin_products();
        hopper::multiply_afresh<T, true, true>(scores, left, right);
#pragma unroll
        for (int step = 1; step < WIDTH / 16; ++step) {
            const int box = step / 4, within = step % 4 * 2;
            hopper::multiply<T, true, true>(scores, left + box * Shared::Queries::BOX / 16 + within, right + box * Shared::Keys::BOX / 16 + within);
        }
        hopper::commit_products();
    }

    __device__ __forceinline__ void start_sums() {
        const uint64_t right = hopper::describe(rings.values.address(), 1024, Shared::Keys::BOX);
        softmax.rescale(sums);
        hopper::pin(sums);
        rings.values.await();
        hopper::begin_products();
#pragma unroll
        for (int step = 0; step < KEYS / 16; ++step) hopper::multiply_registers<T>(sums, weights[step], right + step * 128);
        hopper::commit_products();
    }

    // Starts this tile's scores and the sums of the tile before, and waits for the scores.
    __device__ __forceinline__ void take_turn() {
        rings.keys.await();
        await_turn();
        start_scores();
        start_sums();
        pass_turn();
        hopper::await_products<1>();
    }

    __device__ __forceinline__ void weigh(const Strips<KEYS>& strip, int tile) {
        hopper::pin(scores);
        rings.keys.release();
        if (tile == strip.tiles - 1) rings.queries.release();
        if (tile >= strip.whole_tiles) mask(scores, {strip.seen(own_row()) - tile * KEYS, strip.seen(own_row() + 8) - tile * KEYS});
        softmax.weigh(scores);
        hopper::pin(scores);
    }

    __device__ __forceinline__ void await_sums() {
        rings.values.await();  // This never waits. Without it, the compiler moves the next line up past the softmax.
        hopper::await_products<0>();
        hopper::pin(sums);
        rings.values.release();
    }

    __device__ __forceinline__ void store(const Strips<KEYS>& strip, OnlineSoftmax finished, const Axes& axes, T* o, float* lse) {
        finished.finish();
        lse += (strip.z * axes.heads + strip.head) * axes.length;
#pragma unroll
        for (int h = 0; h < 2; ++h) {
            const int query = strip.first_query + own_row() + 8 * h;
            if (query < strip.seq_q) finished.store(h, sums, o + axes.offset(strip.z, strip.head, query), lse + query, axes.head_dim);
        }
    }

    __device__ __forceinline__ void clear_sums() {
#pragma unroll
        for (int i = 0; i < WIDTH / 2; ++i) sums[i] = 0;
    }

    __device__ __forceinline__ void attend(Strips<KEYS> strip, const Axes& axes, T* o, float* lse) {
        const OnlineSoftmax fresh = softmax;
        if (group == 1) pass_turn();
        strip.next();
        rings.queries.await();
        rings.keys.await();
        start_scores();
        hopper::await_products<0>();
        weigh(strip, 0);
        while (true) {
            clear_sums();
            round_weights<T>(weights, scores);
            for (int tile = 1; tile < strip.tiles; ++tile) {
                take_turn();
                weigh(strip, tile);
                await_sums();
                round_weights<T>(weights, scores);
            }
            // A strip's last sums go with the next one's first scores.
            const Strips<KEYS> done = strip;
            if (!strip.next()) break;
            rings.queries.await();
            take_turn();
            const OnlineSoftmax finished = softmax;
            softmax = fresh;
            weigh(strip, 0);
            await_sums();
            store(done, finished, axes, o, lse);
        }
        start_sums();
        await_sums();
        store(strip, softmax, axes, o, lse);
        if (group == 0) await_turn();  // The last one that was passed.
    }
};

template <typename T, int WIDTH, int KEYS>
__global__ void __launch_bounds__(384, 1)
attention_wgmma(const __grid_constant__ TensorMap map_q, const __grid_constant__ TensorMap map_k, const __grid_constant__ TensorMap map_v,
                T* o, float* lse, int batch, int heads, int kv_heads, int seq_q, int seq_k, int head_dim, float scale, bool causal, int layout, bool is_paired) {
    if (threadIdx.x == 32) bulk::prefetch(map_q), bulk::prefetch(map_k), bulk::prefetch(map_v);
    auto rings = Rings<HEIGHT, WIDTH, KEYS>::open();
    Strips<KEYS> strip{heads, batch * heads, seq_q, seq_k, causal, is_paired};
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        // Values are freed later than keys, so a thread of another warp waits for their stages.
        const bool asks_for_keys = threadIdx.x == 0, asks_for_values = threadIdx.x == 32;
        while ((asks_for_keys || asks_for_values) && strip.next()) {
            const int kv_head = strip.head / (heads / kv_heads);
            if (asks_for_keys) rings.queries.request(map_q, strip.first_query, strip.head, strip.z);
#pragma unroll 1
            for (int tile = 0; tile < strip.tiles; ++tile) {
                if (asks_for_keys) rings.keys.request(map_k, tile * KEYS, kv_head, strip.z);
                else rings.values.request(map_v, tile * KEYS, kv_head, strip.z);
            }
        }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        Warpgroup<T, WIDTH, KEYS>(rings, scale).attend(strip, {heads, seq_q, head_dim, layout}, o, lse);
    }
}
