// FlashAttention in f16 and bf16 on NVIDIA's tensor cores, from Ampere on.
//
// Each of four warps keeps 16 rows of q, and their sums, in registers. Keys and values stream through three stages of
// shared memory by cp.async, as the slices of a gemm do. The header's `shared` must be 3 * 2 * KEYS * WIDTH * 2.
#pragma once

#include "../gemm/warp_tile.h"
#include "fragments.h"
#include "heads.h"

constexpr int HEIGHT = 64, STAGES = 3, THREADS = 128;

// Attends to the keys from `begin` up to `limit`, KEYS at a time. WIDTH is head_dim, or more.
template <int WIDTH, int KEYS, typename T, typename Out>
__device__ __forceinline__ void attend(const Rows<HEIGHT>& rows, const T* q, const T* k, const T* v, Out* o, float* lse, float scale, Size begin, Size limit) {
    using Keys = Slice<true, KEYS, WIDTH>;
    using Values = Slice<false, WIDTH, KEYS>;
    constexpr int SLICE_BYTES = KEYS * WIDTH * 2;
    extern __shared__ __align__(128) char stages[];

    const int head_dim = rows.keys.head_dim;
    const Size end = min(limit, rows.most_seen());
    const int tiles = cdiv(max(end - begin, Size(0)), KEYS);
    const Operand<T> keys{k + rows.in_k(), rows.keys.between_rows(), end}, values{v + rows.in_k(), keys.ld, head_dim};
    const auto request = [&](int tile) {
        if (tile < tiles) {
            char* stage = stages + tile % STAGES * 2 * SLICE_BYTES;
            Keys::fill(stage, keys, true, begin + Size(tile) * KEYS, 0, head_dim);
            Values::fill(stage + SLICE_BYTES, values, true, 0, begin + Size(tile) * KEYS, end);
        }
        asm volatile("cp.async.commit_group;");
    };
    for (int tile = 0; tile < STAGES - 1; ++tile) request(tile);

    const int warp_row = threadIdx.x / 32 * 16, own_rows[2] = {warp_row + int(threadIdx.x % 32 / 4), warp_row + int(threadIdx.x % 32 / 4) + 8};
    unsigned query[WIDTH / 16][4];
    int unseen[2];  // Each row's keys that are still to come.
#pragma unroll
    for (int h = 0; h < 2; ++h) {
        unseen[h] = min(rows.seen(own_rows[h]), end) - begin;
        const T* from = q + rows.in_q(own_rows[h]) + threadIdx.x % 4 * 2;
#pragma unroll
        for (int j = 0; j < WIDTH / 8; ++j)
            query[j / 2][j % 2 * 2 + h] = own_rows[h] < rows.count && 8 * j < head_dim ? *reinterpret_cast<const unsigned*>(from + 8 * j) : 0;
    }

    OnlineSoftmax softmax(scale);
    float sums[WIDTH / 2] = {};
    for (int tile = 0; tile < tiles; ++tile, unseen[0] -= KEYS, unseen[1] -= KEYS) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        __syncthreads();  // This tile has arrived, and everyone is done with the stage that the next request takes.
        request(tile + STAGES - 1);
        if (warp_row >= rows.count) continue;
        const unsigned stage = __cvta_generic_to_shared(stages) + tile % STAGES * 2 * SLICE_BYTES;

        float scores[KEYS / 2] = {};
#pragma unroll
        for (int channel = 0; channel < WIDTH; channel += 16)
#pragma unroll
            for (int key = 0; key < KEYS; key += 16) {
                unsigned across[4];
                Keys::fragment(across, stage, key, channel);
                mma<T>(scores + key / 2, query[channel / 16], across[0], across[2]);
                mma<T>(scores + key / 2 + 4, query[channel / 16], across[1], across[3]);
            }
        if (unseen[0] < KEYS) mask(scores, unseen);
        softmax.weigh(scores);
        softmax.rescale(sums);

        unsigned weights[KEYS / 16][4];
        round_weights<T>(weights, scores);
#pragma unroll
        for (int key = 0; key < KEYS; key += 16)
#pragma unroll
            for (int channel = 0; channel < WIDTH; channel += 16) {
                unsigned across[4];
                Values::fragment(across, stage + SLICE_BYTES, channel, key);
                mma<T>(sums + channel / 2, weights[key / 16], across[0], across[2]);
                mma<T>(sums + channel / 2 + 4, weights[key / 16], across[1], across[3]);
            }
    }

    softmax.finish();
#pragma unroll
    for (int h = 0; h < 2; ++h)
        if (own_rows[h] < rows.count) softmax.store(h, sums, o + rows.in_q(own_rows[h]), lse + rows.in_lse(own_rows[h]), head_dim);
}
