// Norms of contiguous rows. A row of a block's threads takes one row of the data, and keeps it in registers.
//
// Packs have N elements, and N divides `cols`. A block's width is a power of two, and it may have several rows.
#pragma once

#include "statistics.h"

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

    // Returns the whole row's Part, to which add(part, loaded, j) adds each element. All of the block must call it.
    template <typename Part, typename Add> __device__ __forceinline__ Part reduce(Add add) const {
        Part part{};
        sweep([&](int, const auto& loaded) {
#pragma unroll
            for (int j = 0; j < N; ++j) add(part, loaded, j);
        });
        part = reduce_row(part);
        if (blockDim.x > warpSize) __syncthreads();  // The next reduction uses the same shared memory.
        return part;
    }

    // Of the member `x` of what was loaded, in two passes.
    template <bool CENTRED, typename Real> __device__ __forceinline__ Statistics<Real> statistics(Real eps) const {
        Real mean = 0;
        if constexpr (CENTRED) mean = reduce<Sum<Real>>([](auto& sum, const auto& loaded, int j) { sum.total += Real(loaded.x.at[j]); }).total / cols;
        const Sum<Real> squares = reduce<Sum<Real>>([mean](auto& sum, const auto& loaded, int j) {
            const Real deviation = Real(loaded.x.at[j]) - mean;
            sum.total += deviation * deviation;
        });
        return Statistics<Real>::of(mean, squares.total / cols, eps);
    }

private:
    __device__ static int column(int i) { return (i * blockDim.x + threadIdx.x) * N; }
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
    const Statistics<Real> statistics = share.template statistics<CENTRED>(eps);
    if (row < rows && threadIdx.x == 0) statistics.save(mean, rstd, row);

    share.sweep([&](int col, const Loaded& loaded) {
        const auto [weight, bias] = affine(col);
        Pack<T, N> result;
#pragma unroll
        for (int j = 0; j < N; ++j) result.at[j] = T(statistics.normalised(Real(loaded.x.at[j])) * Real(weight.at[j]) + Real(bias.at[j]));
        store_whole(y + first + col, result);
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

    const auto add = [&](auto& sums, const Loaded& loaded, int j) { sums.add(loaded.gradient(j), statistics.normalised(Real(loaded.x.at[j]))); };
    const GradientSums<Real> means = share.template reduce<GradientSums<Real>>(add).means(cols, CENTRED);
    share.sweep([&](int col, const Loaded& loaded) {
        Pack<T, N> result;
#pragma unroll
        for (int j = 0; j < N; ++j) result.at[j] = T(statistics.rstd * means.corrected(loaded.gradient(j), statistics.normalised(Real(loaded.x.at[j]))));
        store_whole(dx + first + col, result);
    });
}
