// Three ways to divide softmax among threads. A Pass is Forward or Backward from passes.h.
#pragma once

#include "passes.h"

// A stretch of one row, held in the registers of a row of threads: up to SHARE packs each. Unless rows are ALIGNED, a
// few elements lie before the first whole pack and after the last. Those are taken singly, and read twice.
template <typename Pass, int SHARE, bool ALIGNED> struct Stretch {
    static constexpr int N = 16 / sizeof(typename Pass::Element);
    using Part = typename Pass::Part;

    const Pass& pass;
    Size start;
    int head, packed, loose;
    typename Pass::template Loaded<N> held[SHARE];

    __device__ __forceinline__ Stretch(const Pass& pass, Size start, int count)
        : pass(pass), start(start), head(ALIGNED ? 0 : min(int(-start & (N - 1)), count)), packed((count - head) & -N), loose(ALIGNED ? 0 : count - packed) {
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (place(i) < packed) held[i] = pass.template load<N>(start + head + place(i));
    }

    // Takes this thread's elements into `part`.
    __device__ __forceinline__ Part absorbed(Part part = Part::empty()) const {
#pragma unroll 1
        for (int i = threadIdx.x; !ALIGNED && i < loose; i += blockDim.x) Pass::absorb(part, pass.template load<1>(loose_place(i)), 0);
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (place(i) < packed) Pass::absorb_all(part, held[i]);
        return part;
    }

    __device__ __forceinline__ void store(Part whole_row) const {
        const Part finished = Pass::finish(whole_row);
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (place(i) < packed) map<N>(finished, held[i], start + head + place(i));
#pragma unroll 1
        for (int i = threadIdx.x; !ALIGNED && i < loose; i += blockDim.x) map<1>(finished, pass.template load<1>(loose_place(i)), loose_place(i));
    }

private:
    __device__ static int place(int i) { return (i * blockDim.x + threadIdx.x) * N; }
    __device__ Size loose_place(int i) const { return start + (i < head ? i : i + packed); }

    template <int COUNT> __device__ __forceinline__ void map(Part finished, const typename Pass::template Loaded<COUNT>& loaded, Size at) const {
        typename Pass::Real values[COUNT];
#pragma unroll
        for (int j = 0; j < COUNT; ++j) values[j] = Pass::result(finished, loaded, j);
        store_blended(pass.out + at, pass.out + at, COUNT, true, values, pass.alpha, pass.beta);
    }
};

// Each row of a block takes one row of the data. What its registers hold is read once. A LONG row has stretches before
// that one, which are read again, backwards, while L2 still has them.
template <int SHARE, bool ALIGNED, bool LONG, typename Pass> __device__ __forceinline__ void whole_rows(const Pass& pass, Size outer, int length) {
    using Held = Stretch<Pass, SHARE, ALIGNED>;
    const Size row = Size(blockIdx.x) * blockDim.y + threadIdx.y, start = row * length;
    const int span = SHARE * Held::N * blockDim.x, before = LONG ? length - span : 0;
    auto part = Pass::Part::empty();
    for (int end = LONG ? (before - 1) % span + 1 : 1; end <= before; end += span) part = Held(pass, start + max(end - span, 0), min(end, span)).absorbed(part);
    const Held last(pass, start + before, row < outer ? length - before : 0);
    part = reduce_row(last.absorbed(part));
    last.store(part);
    for (int end = before; end > 0; end -= span) Held(pass, start + max(end - span, 0), min(end, span)).store(part);
}

// A block takes 16 KiB of a row. In step 0 it leaves its Part in the workspace; in step 1 it combines the row's and maps.
// The second step goes backwards, so that it starts with what the first has left in L2.
template <bool ALIGNED, typename Pass> __device__ __forceinline__ void split_rows(const Pass& pass, void* workspace, Size length, int step) {
    using Part = typename Pass::Part;
    constexpr int SPAN = 16384 / sizeof(typename Pass::Element);
    const unsigned stretches = cdiv(length, SPAN), block = step ? gridDim.x - 1 - blockIdx.x : blockIdx.x, row = block / stretches;
    const Size first = Size(block % stretches) * SPAN;
    const Stretch<Pass, 4, ALIGNED> stretch(pass, row * length + first, min(length - first, Size(SPAN)));
    Part* parts = static_cast<Part*>(workspace);
    if (step == 0) {
        const Part part = reduce_row(stretch.absorbed());
        if (threadIdx.x == 0) parts[block] = part;
    } else {
        Part part = Part::empty();
        for (unsigned at = threadIdx.x; at < stretches; at += blockDim.x) part = Part::combine(part, parts[row * stretches + at]);
        stretch.store(reduce_row(part));
    }
}

// For inner > 1. Threads along x take N neighbouring softmaxes each, and those along y share their length.
template <int N, typename Pass> __device__ __forceinline__ void columns(const Pass& pass, Size outer, Size length, Size inner) {
    using Part = typename Pass::Part;
    __shared__ Part parts[N][512];
    const Size id = thread_in_grid(), across = inner / N, first = id / across * length * inner + id % across * N;
    const Size end = id < outer * across ? length : 0;
    const int self = threadIdx.y * blockDim.x + threadIdx.x;

    Part mine[N];
#pragma unroll
    for (int j = 0; j < N; ++j) mine[j] = Part::empty();
#pragma unroll 4
    for (Size at = threadIdx.y; at < end; at += blockDim.y) {
        const auto loaded = pass.template load<N>(first + at * inner);
#pragma unroll
        for (int j = 0; j < N; ++j) Pass::absorb(mine[j], loaded, j);
    }
#pragma unroll
    for (int j = 0; j < N; ++j) parts[j][self] = mine[j];
    __syncthreads();
    for (int apart = blockDim.y / 2; apart > 0; apart /= 2) {
        if (threadIdx.y < apart)
#pragma unroll
            for (int j = 0; j < N; ++j) parts[j][self] = Part::combine(parts[j][self], parts[j][self + apart * blockDim.x]);
        __syncthreads();
    }
#pragma unroll
    for (int j = 0; j < N; ++j) mine[j] = Pass::finish(parts[j][threadIdx.x]);
#pragma unroll 4
    for (Size at = threadIdx.y; at < end; at += blockDim.y) {
        const auto loaded = pass.template load<N>(first + at * inner);
        typename Pass::Real values[N];
#pragma unroll
        for (int j = 0; j < N; ++j) values[j] = Pass::result(mine[j], loaded, j);
        auto* out = pass.out + first + at * inner;
        store_blended(out, out, N, true, values, pass.alpha, pass.beta);
    }
}
