// Softmax along a middle axis, where each softmax is a column of a [length, inner] matrix. A Pass is Forward or Backward
// from passes.h.
//
// Threads along x take N neighbouring columns each, and those along y share the length. A thread keeps SHARE rows in its
// registers, so that memory is read once. LONG columns have more rows than the block can keep, and those are read twice.
#pragma once

#include "passes.h"

// A thread's rows of N columns: up to SHARE of them, `step` elements apart.
template <typename Pass, int N, int SHARE> struct Band {
    using Part = typename Pass::Part;

    Pass pass;
    Size step;
    int rows;
    typename Pass::template Loaded<N> held[SHARE];

    __device__ __forceinline__ Band(const Pass& pass, Size step, int rows) : pass(pass), step(step), rows(rows) {
        if constexpr (!STAYS_PACKED) {
#pragma unroll
            for (auto& loaded : held) loaded = Pass::template nothing<N>();
        }
        each_row(pass, [&](int i, const Pass& row) { held[i] = row.template load<N>(0); });
    }

    // Sets each column's Part to that of these rows.
    __device__ __forceinline__ void reduce(Part (&parts)[N]) const {
#pragma unroll
        for (int j = 0; j < N; ++j) parts[j] = Part::empty();
        each_element([&](int i, int j) { Pass::survey(parts[j], held[i], j); });
        each_element([&](int i, int j) { Pass::add(parts[j], held[i], j); });
    }

    __device__ __forceinline__ void store(const Part (&finished)[N]) const {
        each_row(pass, [&](int i, const Pass& row) { store_results<N>(row, held[i], 0, [&](int j) { return finished[j]; }); });
    }

private:
    // A missing row is filled with nothing, which spares a test at each use. But without the tests the compiler widens
    // each element only once and keeps it wide, so that packs of 2-byte elements would need twice the registers.
    static constexpr bool STAYS_PACKED = N > 1 && sizeof(typename Pass::Element) == 2;

    // visit(i, the pass from row i on). As a loop that ends early, AMD's compiler would put `held` in scratch memory.
    template <int I = 0, typename Visit> __device__ __forceinline__ void each_row(const Pass& row, Visit visit) const {
        if (I >= rows) return;
        visit(I, row);
        if constexpr (I + 1 < SHARE) each_row<I + 1>(row.from(step), visit);
    }

    template <typename Visit> __device__ __forceinline__ void each_element(Visit visit) const {
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (!STAYS_PACKED || i < rows)
#pragma unroll
                for (int j = 0; j < N; ++j) visit(i, j);
    }
};

__device__ inline int thread_in_block() { return threadIdx.y * blockDim.x + threadIdx.x; }

// Returns the number, within the block, of this thread's j-th column.
__device__ inline int line_of(int j) { return j * blockDim.x + threadIdx.x; }

// Combines the Parts of a block's threads, and calls use(line, part) once for each of the block's columns. The Parts meet
// in a table with a line for each column, and a group of 2^lane_bits threads combines each line.
template <int N, typename Part, typename Use> __device__ __forceinline__ void reduce_columns(const Part (&parts)[N], Part* table, int lane_bits, Use use) {
    const int pitch = blockDim.y | 1;  // An odd pitch spreads the lines over the banks.
#pragma unroll
    for (int j = 0; j < N; ++j) table[line_of(j) * pitch + threadIdx.y] = parts[j];
    __syncthreads();

    const int lines = N * blockDim.x;
    const int lanes = 1 << lane_bits;
    const int lane = thread_in_block() & (lanes - 1);
    // Every thread goes round equally often, since whole waves must take part in a shuffle.
    for (int first_line = 0; first_line < lines; first_line += blockDim.x * blockDim.y >> lane_bits) {
        const int line = first_line + (thread_in_block() >> lane_bits);
        Part part = Part::empty();
        if (line < lines)
            for (int at = lane; at < blockDim.y; at += lanes) part = Part::combine(part, table[line * pitch + at]);
        part = reduce_lanes(part, lanes);
        if (line < lines && lane == 0) use(line, part);
    }
}

// The work of one thread, where BLOCKS neighbouring blocks share each column. finish(parts) replaces the thread's Parts
// with the finished Parts of the whole columns.
template <int N, int SHARE, bool LONG, int BLOCKS, typename Pass, typename Finish>
__device__ __forceinline__ void reduce_and_map_columns(const Pass& pass, Size outer, Size length, Size inner, Finish finish) {
    using Part = typename Pass::Part;
    const Size column = (Size(blockIdx.x / BLOCKS) * blockDim.x + threadIdx.x) * N;
    const Size image = column / inner;
    // This thread has one row in every `down`.
    const unsigned down = BLOCKS * blockDim.y;
    const unsigned first_row = blockIdx.x % BLOCKS * blockDim.y + threadIdx.y;
    const Size start = column + (image * (length - 1) + first_row) * inner;
    const Size step = down * inner;
    using Count = std::conditional_t<LONG, Size, unsigned>;
    const Count rows = image < outer ? Count(length + down - 1 - first_row) / down : 0;
    const auto band_from = [&](Count row) { return Band<Pass, N, SHARE>(pass.from(start + row * step), step, min(rows - row, Count(SHARE))); };

    Part earlier[N];
#pragma unroll
    for (int j = 0; j < N; ++j) earlier[j] = Part::empty();
    Part parts[N];
    Count row = 0;
    while (LONG && row + SHARE < rows) {
        band_from(row).reduce(parts);
#pragma unroll
        for (int j = 0; j < N; ++j) earlier[j] = Part::combine(earlier[j], parts[j]);
        row += SHARE;
    }
    const auto kept = band_from(row);
    kept.reduce(parts);
    if constexpr (LONG) {
#pragma unroll
        for (int j = 0; j < N; ++j) parts[j] = Part::combine(earlier[j], parts[j]);
    }

    finish(parts);
    kept.store(parts);
    // Backwards, to start with what L2 is likeliest to have.
    for (; LONG && row > 0; row -= SHARE) band_from(row - SHARE).store(parts);
}

// One block has all the rows of its columns. Its shared memory holds blockDim.y + 2 Parts for each column.
template <int N, int SHARE, bool LONG, typename Pass>
__device__ __forceinline__ void whole_columns(const Pass& pass, Size outer, Size length, Size inner) {
    using Part = typename Pass::Part;
    extern __shared__ __align__(16) char dynamic[];
    Part* const finished = reinterpret_cast<Part*>(dynamic);
    Part* const table = finished + N * blockDim.x;
    reduce_and_map_columns<N, SHARE, LONG, 1>(pass, outer, length, inner, [&](Part (&parts)[N]) {
        if (blockDim.y == 1) {
#pragma unroll
            for (Part& part : parts) part = Pass::finish(part);
            return;
        }
        // As many lanes as there are threads for each column, and at most 32.
        const int lane_bits = 31 - __clz(min(max(int(blockDim.y / N), 1), 32));
        reduce_columns(parts, table, lane_bits, [&](int line, Part part) { finished[line] = Pass::finish(part); });
        __syncthreads();
#pragma unroll
        for (int j = 0; j < N; ++j) parts[j] = finished[line_of(j)];
    });
}
