// The arithmetic of all the norms: the statistics of a group of values, the sums that they come from, and their use.
// Sums and Moments are Parts in the sense of kit.h.
//
// A kernel takes switches such as `affine` and `inplace` even where it has no use for their values. That tells the driver
// to try it with null for the tensors that a problem lacks, and with one buffer for x and y.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

// For rmsnorm the mean is 0.
template <typename Real> struct Statistics {
    Real mean, rstd;

    __device__ static Statistics of(Real mean, Real variance, Real eps) { return {mean, rsqrt(variance + eps)}; }
    __device__ static Statistics saved(const float* means, const float* rstds, Size at) { return {means ? means[at] : 0, rstds[at]}; }
    __device__ Real normalised(Real x) const { return (x - mean) * rstd; }

    // Either pointer may be null.
    __device__ void save(float* means, float* rstds, Size at) const {
        if (means) means[at] = mean;
        if (rstds) rstds[at] = rstd;
    }
};

template <typename Real> struct Sum {
    Real total;

    __device__ static Sum combine(Sum p, Sum q) { return {p.total + q.total}; }
    __device__ Sum exchanged(int bits) const { return {__shfl_xor(total, bits)}; }
};

// What the backward pass sums: a gradient, and its product with the normalised value.
template <typename Real> struct GradientSums {
    Real plain, weighted;

    __device__ void add(Real gradient, Real normalised) {
        plain += gradient;
        weighted += gradient * normalised;
    }
    __device__ static GradientSums combine(GradientSums p, GradientSums q) { return {p.plain + q.plain, p.weighted + q.weighted}; }
    __device__ GradientSums exchanged(int bits) const { return {__shfl_xor(plain, bits), __shfl_xor(weighted, bits)}; }

    // The same sums as means over `count` values. Without centring, the plain one plays no part in dx.
    __device__ GradientSums means(Size count, bool centred = true) const { return {centred ? plain / count : 0, weighted / count}; }
    // dx / rstd, when these are the means.
    __device__ Real corrected(Real gradient, Real normalised) const { return gradient - plain - normalised * weighted; }
};

// The count and the mean of some values, and the sum of their squared distances from that mean. Two of them combine by
// the formula of Chan, Golub and LeVeque, in which nothing cancels however far the values lie from 0.
template <typename Real> struct Moments {
    Real count, mean, squares;

    // Of value(0) to value(COUNT - 1), in two passes.
    template <int COUNT, typename Value> __device__ static Moments of(Value value) {
        Real total = 0, squares = 0;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) total += value(i);
        const Real mean = total / COUNT;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) squares += (value(i) - mean) * (value(i) - mean);
        return {COUNT, mean, squares};
    }

    __device__ static Moments combine(Moments p, Moments q) {
        const Real count = p.count + q.count, share = q.count / fmax(count, Real(1)), distance = q.mean - p.mean;
        return {count, p.mean + distance * share, p.squares + q.squares + distance * distance * (p.count * share)};
    }
    __device__ Moments exchanged(int bits) const { return {__shfl_xor(count, bits), __shfl_xor(mean, bits), __shfl_xor(squares, bits)}; }

    __device__ Statistics<Real> statistics(Real eps) const { return Statistics<Real>::of(mean, squares / count, eps); }

    // bnorm's running averages take in the mean and the unbiased variance.
    __device__ void update_running(float& running_mean, float& running_var, Real momentum) const {
        running_mean += momentum * (mean - running_mean);
        running_var += momentum * (squares / fmax(count - 1, Real(1)) - running_var);
    }
};

// y = (x - mean) * factor + bias, for one channel.
template <typename Real> struct Mapping {
    Real mean, factor, bias;

    __device__ static Mapping of(Statistics<Real> statistics, Real weight, Real bias) { return {statistics.mean, statistics.rstd * weight, bias}; }
    __device__ Real operator()(Real x) const { return (x - mean) * factor + bias; }
};

// dx, for one channel.
template <typename Real> struct GradientMapping {
    Statistics<Real> statistics;
    GradientSums<Real> means;
    Real factor;

    __device__ static GradientMapping of(Statistics<Real> statistics, GradientSums<Real> means, Real weight) { return {statistics, means, statistics.rstd * weight}; }
    __device__ Real operator()(Real x, Real dy) const { return factor * means.corrected(dy, statistics.normalised(x)); }
};

// An element of a tensor that the problem may not have.
template <typename Real, typename T> __device__ inline Real element_or(const T* tensor, Size at, Real otherwise) {
    return tensor ? Real(tensor[at]) : otherwise;
}

// Stores value(0) to value(N - 1), rounded to T, in one access.
template <int N, typename T, typename Value> __device__ __forceinline__ void store_each(T* to, Value value) {
    Pack<T, N> pack;
#pragma unroll
    for (int j = 0; j < N; ++j) pack.at[j] = T(value(j));
    store_whole(to, pack);
}

// Which of the grid's rows of threads this is.
__device__ inline Size row_in_grid() { return Size(blockIdx.x) * blockDim.y + threadIdx.y; }
