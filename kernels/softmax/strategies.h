// Ways to divide the softmax of contiguous rows among threads. A Pass is Forward or Backward from passes.h.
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
        for (int i = threadIdx.x; !ALIGNED && i < loose; i += blockDim.x) Pass::absorb(part, pass.template load<1>(loose_place(i)));
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (place(i) < packed) Pass::absorb(part, held[i]);
        return part;
    }

    __device__ __forceinline__ void store(Part whole_row) const {
        const auto finished = [part = Pass::finish(whole_row)](int) { return part; };
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (place(i) < packed) store_results<N>(pass, held[i], start + head + place(i), finished);
#pragma unroll 1
        for (int i = threadIdx.x; !ALIGNED && i < loose; i += blockDim.x) store_results<1>(pass, pass.template load<1>(loose_place(i)), loose_place(i), finished);
    }

private:
    __device__ static int place(int i) { return (i * blockDim.x + threadIdx.x) * N; }
    __device__ Size loose_place(int i) const { return start + (i < head ? i : i + packed); }
};

// A row of threads takes `count` elements from `start` on. whole_row(part) turns each thread's Part into that of the
// whole row of the data. What the registers hold is read once. A LONG run has stretches before that one, which are
// read again, backwards, while L2 still has them.
template <int SHARE, bool ALIGNED, bool LONG, typename Pass, typename WholeRow>
__device__ __forceinline__ void reduce_and_map(const Pass& pass, Size start, int count, WholeRow whole_row) {
    using Held = Stretch<Pass, SHARE, ALIGNED>;
    const int span = SHARE * Held::N * blockDim.x;
    const int before = LONG ? max(count - span, 0) : 0;
    const auto ending_at = [&](int end) { return Held(pass, start + max(end - span, 0), min(end, span)); };

    auto part = Pass::Part::empty();
    if (before > 0)
        for (int end = (before - 1) % span + 1; end <= before; end += span) part = ending_at(end).absorbed(part);
    const Held last(pass, start + before, count - before);
    part = whole_row(last.absorbed(part));
    last.store(part);
    for (int end = before; end > 0; end -= span) ending_at(end).store(part);
}

// Each row of a block takes one row of the data.
template <int SHARE, bool ALIGNED, bool LONG, typename Pass> __device__ __forceinline__ void whole_rows(const Pass& pass, Size outer, int length) {
    const Size row = Size(blockIdx.x) * blockDim.y + threadIdx.y;
    reduce_and_map<SHARE, ALIGNED, LONG>(pass, row * length, row < outer ? length : 0, [](auto part) { return reduce_row(part); });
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
