// Forward and backward have one shape: reduce along the row to a Part, then map each element with it.
// Each is written here once, for every way of dividing the work in strategies.h.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

__device__ inline float quick_exp(float x) { return __expf(x); }
__device__ inline double quick_exp(double x) { return exp(x); }

template <typename T, bool IS_LOG> struct Forward {
    using Element = T;
    using Real = Wide<T>;
    template <int N> struct Loaded { Pack<T, N> x; };

    // The largest x so far, and the sum of exp(x - top).
    struct Part {
        Real top, total;

        // With a finite start, -inf needs no case of its own: its weight is simply 0.
        __device__ static Part empty() { return {std::numeric_limits<Real>::lowest(), 0}; }
        __device__ static Part combine(Part p, Part q) {
            const Real shrink = quick_exp(-fabs(p.top - q.top));
            return p.top < q.top ? Part{q.top, p.total * shrink + q.total} : Part{p.top, q.total * shrink + p.total};
        }
        __device__ Part exchanged(int bits) const { return {__shfl_xor(top, bits), __shfl_xor(total, bits)}; }
    };

    const T* x;
    T* out;
    Real alpha, beta;

    template <int N> __device__ Loaded<N> load(Size at) const { return {load_whole<N>(x + at)}; }

    template <int N> __device__ static void absorb(Part& part, const Loaded<N>& loaded, int i) { part = Part::combine(part, {Real(loaded.x.at[i]), 1}); }
    template <int N> __device__ static void absorb_all(Part& part, const Loaded<N>& loaded) {
        Real top = part.top;
#pragma unroll
        for (int i = 0; i < N; ++i) top = fmax(top, Real(loaded.x.at[i]));
        part = {top, part.total * quick_exp(part.top - top)};
#pragma unroll
        for (int i = 0; i < N; ++i) part.total += quick_exp(Real(loaded.x.at[i]) - top);
    }

    __device__ static Part finish(Part part) { return {part.top, IS_LOG ? log(part.total) : 1 / part.total}; }
    template <int N> __device__ static Real result(Part finished, const Loaded<N>& loaded, int i) {
        const Real shifted = Real(loaded.x.at[i]) - finished.top;
        return IS_LOG ? shifted - finished.total : quick_exp(shifted) * finished.total;
    }
};

template <typename T, bool IS_LOG> struct Backward {
    using Element = T;
    using Real = Wide<T>;
    template <int N> struct Loaded { Pack<T, N> y, dy; };

    // The sum of y dy, or under log of dy.
    struct Part {
        Real total;

        __device__ static Part empty() { return {0}; }
        __device__ static Part combine(Part p, Part q) { return {p.total + q.total}; }
        __device__ Part exchanged(int bits) const { return {__shfl_xor(total, bits)}; }
    };

    const T *y, *dy;
    T* out;
    Real alpha, beta;

    template <int N> __device__ Loaded<N> load(Size at) const { return {load_whole<N>(y + at), load_whole<N>(dy + at)}; }

    template <int N> __device__ static void absorb(Part& part, const Loaded<N>& loaded, int i) {
        part.total += IS_LOG ? Real(loaded.dy.at[i]) : Real(loaded.y.at[i]) * Real(loaded.dy.at[i]);
    }
    template <int N> __device__ static void absorb_all(Part& part, const Loaded<N>& loaded) {
#pragma unroll
        for (int i = 0; i < N; ++i) absorb(part, loaded, i);
    }

    __device__ static Part finish(Part part) { return part; }
    template <int N> __device__ static Real result(Part finished, const Loaded<N>& loaded, int i) {
        const Real y = Real(loaded.y.at[i]), dy = Real(loaded.dy.at[i]);
        return IS_LOG ? dy - quick_exp(y) * finished.total : y * (dy - finished.total);
    }
};
