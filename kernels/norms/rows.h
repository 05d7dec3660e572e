// Norms of contiguous rows. A row of a block's threads takes one row of the data, and keeps it in registers.
//
// Packs have N elements, and N divides `cols`. A block may have several rows. Its width is a power of two or whole waves.
#pragma once

#include "statistics.h"

// Combines over a row of the block, and gives the result to all of its threads. Each TURN has shared memory of its own.
template <int TURN, typename Part> __device__ __forceinline__ Part combine_row(Part part) {
    if (blockDim.x <= warpSize) return reduce_lanes(part, blockDim.x);
    __shared__ Part of_wave[32];
    const unsigned waves = blockDim.x / warpSize, first = threadIdx.y * waves, lane = threadIdx.x % warpSize;
    part = reduce_lanes(part, warpSize);
    if (lane == 0) of_wave[first + threadIdx.x / warpSize] = part;
    __syncthreads();
    if (waves > 4) return reduce_lanes(lane < waves ? of_wave[first + lane] : Part{}, warpSize);
    part = of_wave[first];
#pragma unroll
    for (unsigned wave = 1; wave < 4; ++wave)
        if (wave < waves) part = Part::combine(part, of_wave[first + wave]);
    return part;
}

// The packs that one thread takes of a row. It holds the first SHARE, and reads any others again at each sweep.
template <int N, int SHARE, typename Load> struct RowShare {
    Load load;
    int cols;
    decltype(load(0)) held[SHARE];

    // load(col) returns what the row's tensors have from that column on.
    __device__ __forceinline__ RowShare(int cols, Load load) : load(load), cols(cols) {
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (column(i) < cols) held[i] = load(column(i));
    }

    // Calls visit(col, loaded) for each pack.
    template <typename Visit> __device__ __forceinline__ void sweep(Visit visit) const {
#pragma unroll
        for (int i = 0; i < SHARE; ++i)
            if (column(i) < cols) visit(column(i), held[i]);
#pragma unroll 1
        for (int i = SHARE; column(i) < cols; ++i) visit(column(i), load(column(i)));
    }

    // Returns the Moments of the whole row, in two passes. What was loaded has the pack `x`. All of the block must call it.
    template <bool CENTRED, typename Real> __device__ __forceinline__ Moments<Real> moments() const {
        Real mean = 0;
        if constexpr (CENTRED) mean = reduce<0, Sum<Real>>([](auto& sum, const auto& loaded, int j) { sum.total += Real(loaded.x.at[j]); }).total / cols;
        const Sum<Real> squares = reduce<1, Sum<Real>>([mean](auto& sum, const auto& loaded, int j) {
            const Real deviation = Real(loaded.x.at[j]) - mean;
            sum.total += deviation * deviation;
        });
        return {Real(cols), mean, squares.total};
    }

    // Returns the GradientSums of the whole row. What was loaded also has gradient(j). All of the block must call it.
    template <typename Real> __device__ __forceinline__ GradientSums<Real> gradient_sums(Statistics<Real> statistics) const {
        return reduce<2, GradientSums<Real>>([=](auto& sums, const auto& loaded, int j) { sums.add(loaded.gradient(j), statistics.normalised(Real(loaded.x.at[j]))); });
    }

private:
    __device__ static int column(int i) { return (i * blockDim.x + threadIdx.x) * N; }

    template <int TURN, typename Part, typename Add> __device__ __forceinline__ Part reduce(Add add) const {
        Part part{};
        sweep([&](int, const auto& loaded) {
#pragma unroll
            for (int j = 0; j < N; ++j) add(part, loaded, j);
        });
        return combine_row<TURN>(part);
    }
};

template <int N, typename T> __device__ inline Pack<T, N> repeated(T value) {
    Pack<T, N> pack;
#pragma unroll
    for (T& element : pack.at) element = value;
    return pack;
}

// N elements of a weight or a bias that the problem may not have.
template <int N, typename W> __device__ inline Pack<W, N> pack_or(const W* tensor, Size at, float otherwise) {
    return tensor ? load_whole<N>(tensor + at) : repeated<N>(W(otherwise));
}

template <typename W, int N> struct Affine { Pack<W, N> weight, bias; };

// y is x + addend, normalised and put through affine(col). That sum is rounded to T, and also goes to `sum`.
// addend, sum, mean and rstd may be null. y may be x, and `sum` may be `addend`.
template <bool CENTRED, int N, int SHARE, typename T, typename AffineAt>
__device__ __forceinline__ void normalise_rows(const T* x, const T* addend, T* y, T* sum, float* mean, float* rstd, Size rows, int cols,
                                               Wide<T> eps, AffineAt affine) {
    using Real = Wide<T>;
    struct Loaded { Pack<T, N> x; };
    const Size row = row_in_grid(), first = row * cols;
    const auto load = [=](int col) {
        Loaded loaded{load_whole<N>(x + first + col)};
        if (addend) {
            const Pack<T, N> more = load_whole<N>(addend + first + col);
#pragma unroll
            for (int j = 0; j < N; ++j) loaded.x.at[j] = T(Real(loaded.x.at[j]) + Real(more.at[j]));
        }
        return loaded;
    };
    const RowShare<N, SHARE, decltype(load)> share(row < rows ? cols : 0, load);
    const Statistics<Real> statistics = share.template moments<CENTRED, Real>().statistics(eps);
    if (row < rows && threadIdx.x == 0) statistics.save(mean, rstd, row);

    share.sweep([&](int col, const Loaded& loaded) {
        const auto by = affine(col);
        store_each<N>(y + first + col, [&](int j) { return statistics.normalised(Real(loaded.x.at[j])) * Real(by.weight.at[j]) + Real(by.bias.at[j]); });
        if (sum) store_whole(sum + first + col, loaded.x);
    });
}

// dx of each row. The weight may be null, and without centring so is the mean.
template <bool CENTRED, int N, int SHARE, typename T, typename W>
__device__ __forceinline__ void input_gradient_of_rows(const T* x, const T* dy, const W* weight, const float* mean, const float* rstd, T* dx,
                                                       Size rows, int cols) {
    using Real = Wide<T>;
    struct Loaded {
        Pack<T, N> x, dy;
        Pack<W, N> weight;
        __device__ Real gradient(int j) const { return Real(dy.at[j]) * Real(weight.at[j]); }
    };
    const Size row = row_in_grid(), first = row * cols;
    const auto load = [=](int col) { return Loaded{load_whole<N>(x + first + col), load_whole<N>(dy + first + col), pack_or<N>(weight, col, 1)}; };
    const RowShare<N, SHARE, decltype(load)> share(row < rows ? cols : 0, load);
    const auto statistics = Statistics<Real>::saved(mean, rstd, min(row, rows - 1));
    const GradientSums<Real> means = share.gradient_sums(statistics).means(cols, CENTRED);
    share.sweep([&](int col, const Loaded& loaded) {
        store_each<N>(dx + first + col, [&](int j) { return statistics.rstd * means.corrected(loaded.gradient(j), statistics.normalised(Real(loaded.x.at[j]))); });
    });
}

// One channel of an NCHW batch, as a row. Returns where its `col`th value lies.
__device__ inline Size in_channel(unsigned channel, unsigned col, unsigned c, unsigned spatial) {
    return (Size(col / spatial) * c + channel) * spatial + col % spatial;
}
