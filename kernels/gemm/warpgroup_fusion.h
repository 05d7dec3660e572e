// The end of a fused gemm's tile on Hopper, from a warpgroup's sums to D.
#pragma once

#include "fusion.h"
#include "warpgroup_tile.h"

// Where a thread's sums lie in D.
struct OwnPlace {
    int first_row, first_col;

    __device__ OwnPlace(TilePlace place)
        : first_row(place.row + threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4), first_col(place.col + threadIdx.x % 4 * 2) {}
    __device__ int row(int sum) const { return first_row + sum / 2 % 2 * 8; }
    __device__ int col(int sum) const { return first_col + sum / 4 * 8 + sum % 2; }
};

template <int COUNT, typename Change> __device__ __forceinline__ void change_each(float (&sums)[COUNT], Change change) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) sums[i] = change(sums[i], i);
}

// IN_BULK is for a D of 16 bits that the copy engine can write, at beta 0. Each feature then costs only if it is there.
template <typename Tile, bool IN_BULK, typename Out, typename Bias>
__device__ __forceinline__ void finish_tile(typename Tile::Sums& sums, TilePlace place, const FusedOutput<Out, Bias>& output, const TensorMap& map_d) {
    const OwnPlace own(place);
    if constexpr (IN_BULK) {
        const int last_col = output.plain.n - 1;
        const bool has_vector_b = output.scales_b.kind == BY_VECTOR;
        const float common = output.plain.alpha * (has_vector_b ? 1 : output.scales_b.of_line(0));
        const float of_rows[2] = {common * output.scales_a.of_line(own.row(0)), common * output.scales_a.of_line(own.row(2))};
        change_each(sums, [&](float sum, int i) { return sum * of_rows[i / 2 % 2]; });
        if (has_vector_b) change_each(sums, [&](float sum, int i) { return sum * output.scales_b.data[min(own.col(i), last_col)]; });
        if (output.bias) change_each(sums, [&](float sum, int i) { return sum + float(output.bias[min(own.col(i), last_col)]); });
        change_each(sums, [&](float sum, int) { return activate(output.activation, sum); });
        Tile::template store_in_bulk<Out>(map_d, output.scale_d ? *output.scale_d : 1, sums, place);
    } else {
        // An index that varies puts this copy in local memory. That is cheaper than the long way to D for each sum.
        constexpr int COUNT = sizeof sums / sizeof(float);
        float copy[COUNT] = {};
        change_each(copy, [&](float, int i) { return sums[i]; });
#pragma unroll 1
        for (int i = 0; i < COUNT; i += 2) output.template store<2>(own.row(i), own.col(i), {copy[i], copy[i + 1]});
    }
}
