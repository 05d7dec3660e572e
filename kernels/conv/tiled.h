// Implicit gemms on any GPU, a block for each task. They use gemm's tile of registers, or on AMD its matrix cores.
#pragma once

#include "../gemm/register_tile.h"
#include "products.h"

#if HAS_MFMA
#include "../gemm/mfma_tile.h"
template <typename T, int SIDE> using TileOf = std::conditional_t<sizeof(T) == 2, MfmaTile<T>, RegisterTile<T, SIDE>>;
#else
template <typename T, int SIDE> using TileOf = RegisterTile<T, SIDE>;
#endif

// Fetches a thread's shares of a factor, one slice after another.
template <typename T, typename Tile, typename Factor> struct Gatherer : Tile::Share {
    using Share = typename Tile::Share;
    static constexpr int LINES = Factor::ALONG_K ? Tile::SHARE : 1, DEPTHS = Factor::ALONG_K ? 1 : Tile::SHARE;

    const Factor& factor;
    Spot lines[LINES];
    int next;

    __device__ Gatherer(const Factor& factor, int first_line, int first_depth) : Share(Factor::ALONG_K), factor(factor), next(first_depth + this->depth) {
#pragma unroll
        for (int i = 0; i < LINES; ++i) lines[i] = factor.line(first_line + this->line + i * Share::LINES_APART);
    }

    // A part ends at the end of a slice or of the factor, so what is left need not be counted.
    __device__ __forceinline__ void fetch(int) {
        if (Share::is_idle()) return;
#pragma unroll
        for (int j = 0; j < DEPTHS; ++j) {
            const Spot depth = factor.depth(next + j * Share::DEPTH_APART);
#pragma unroll
            for (int i = 0; i < LINES; ++i)
                this->packs[i + j] = load_if<RUN<T>>(factor.has(lines[i], depth), factor.address(lines[i], depth)->at);
        }
        next += Tile::DEPTH;
    }
};

template <typename T, int SIDE, typename Product> __device__ __forceinline__ void run_tile(const Product& product) {
    using Tile = TileOf<T, SIDE>;
    const auto task = product.task(blockIdx.x, SIDE, SIDE);
    Tile tile;
    if (task.first < task.end)
        tile.multiply(Gatherer<T, Tile, typename Product::Left>(task.left, task.place.row, task.first),
                      Gatherer<T, Tile, typename Product::Right>(task.right, task.place.col, task.first), task.end - task.first);
    tile.store(task.output, task.place);
}

template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, int SIDE>
__global__ void __launch_bounds__(256, 2)
convolve_tiles(const T* x, const T* weight, const Out* bias, Out* y, const char* workspace, CONV_SIZES(int), bool with_bias,
               int x_runs, int weight_runs, int most_pixels) {
    run_tile<T, SIDE>(ImageProduct<T, Out, TRANSPOSED, CHANNELS_LAST>{
        runs_in(x, workspace, 0, x_runs), runs_in(weight, workspace, x_runs, weight_runs), with_bias ? bias : nullptr, y, CONV_SHAPE, most_pixels});
}

template <typename T, int SIDE>
__global__ void __launch_bounds__(256, 2)
correlate_tiles(const T* x, const T* dy, const char* workspace, Wide<T>* partial, CONV_SIZES(int), bool transposed, int x_runs, int dy_runs, int span) {
    run_tile<T, SIDE>(WeightProduct<T>(runs_in(x, workspace, 0, x_runs), runs_in(dy, workspace, x_runs, dy_runs), partial, CONV_SHAPE, transposed, span));
}
