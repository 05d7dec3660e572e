// Forward and backward have one shape: reduce along the row to a Part, then map each element with it.
// Each is written here once, for every way of dividing the work in strategies.h and columns.h.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

#if defined(HIPDRIVER_CPU) || defined(__HIP_PLATFORM_AMD__)
__device__ inline float quick_exp(float x) { return __expf(x); }
#else
// NVIDIA's __expf takes five instructions, three of them only to keep subnormal results. This flushes them, as AMD's does.
__device__ inline float quick_exp(float x) {
    constexpr float LOG2_E = 1.4426950408889634f;
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * LOG2_E));
    return power;
}
#endif
__device__ inline double quick_exp(double x) { return exp(x); }

template <int N, typename T> __device__ inline Pack<T, N> repeated(T value) {
    Pack<T, N> pack;
#pragma unroll
    for (T& element : pack.at) element = value;
    return pack;
}

// HAS_BETA says that beta is not 0. Were that tested at run time, the compiler would mask the instructions that blend
// instead of jumping over them, and 2-byte types have no time to spare for them.
template <typename T, bool IS_LOG, bool HAS_BETA> struct Forward {
    using Element = T;
    using Real = Wide<T>;
    static constexpr bool READS_OUT = HAS_BETA;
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
    // What adds nothing to a Part.
    template <int N> __device__ static Loaded<N> nothing() { return {repeated<N>(T(-std::numeric_limits<Real>::infinity()))}; }
    // The same pass, with places counted from `start`.
    __device__ Forward from(Size start) const { return {x + start, out + start, alpha, beta}; }

    // An empty Part takes in a group of elements in two sweeps: `survey` of each, and then `add` of each.
    template <int N> __device__ static void survey(Part& part, const Loaded<N>& loaded, int i) { part.top = fmax(part.top, Real(loaded.x.at[i])); }
    template <int N> __device__ static void add(Part& part, const Loaded<N>& loaded, int i) { part.total += quick_exp(Real(loaded.x.at[i]) - part.top); }

    // Any Part takes in all that was loaded.
    template <int N> __device__ static void absorb(Part& part, const Loaded<N>& loaded) {
        const Real old_top = part.top;
#pragma unroll
        for (int i = 0; i < N; ++i) survey(part, loaded, i);
        part.total *= quick_exp(old_top - part.top);
#pragma unroll
        for (int i = 0; i < N; ++i) add(part, loaded, i);
    }

    __device__ static Part finish(Part part) { return {part.top, IS_LOG ? log(part.total) : 1 / part.total}; }
    template <int N> __device__ static Real result(Part finished, const Loaded<N>& loaded, int i) {
        const Real shifted = Real(loaded.x.at[i]) - finished.top;
        return IS_LOG ? shifted - finished.total : quick_exp(shifted) * finished.total;
    }
};

template <typename T, bool IS_LOG, bool HAS_BETA> struct Backward {
    using Element = T;
    using Real = Wide<T>;
    static constexpr bool READS_OUT = HAS_BETA;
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
    template <int N> __device__ static Loaded<N> nothing() { return {}; }
    __device__ Backward from(Size start) const { return {y + start, dy + start, out + start, alpha, beta}; }

    template <int N> __device__ static void survey(Part&, const Loaded<N>&, int) {}
    template <int N> __device__ static void add(Part& part, const Loaded<N>& loaded, int i) {
        part.total += IS_LOG ? Real(loaded.dy.at[i]) : Real(loaded.y.at[i]) * Real(loaded.dy.at[i]);
    }
    template <int N> __device__ static void absorb(Part& part, const Loaded<N>& loaded) {
#pragma unroll
        for (int i = 0; i < N; ++i) add(part, loaded, i);
    }

    __device__ static Part finish(Part part) { return part; }
    template <int N> __device__ static Real result(Part finished, const Loaded<N>& loaded, int i) {
        const Real y = Real(loaded.y.at[i]), dy = Real(loaded.dy.at[i]);
        return IS_LOG ? dy - quick_exp(y) * finished.total : y * (dy - finished.total);
    }
};

// Writes the results for N loaded neighbours, whose first is at `place`. finished(j) is the finished Part of the j-th.
template <int N, typename Pass, typename Finished>
__device__ __forceinline__ void store_results(const Pass& pass, const typename Pass::template Loaded<N>& loaded, Size place, Finished finished) {
    using T = typename Pass::Element;
    typename Pass::Real values[N];
#pragma unroll
    for (int j = 0; j < N; ++j) values[j] = Pass::result(finished(j), loaded, j);
    Pack<T, N> pack;
    if constexpr (Pass::READS_OUT) pack = load_whole<N>(pass.out + place);
#pragma unroll
    for (int j = 0; j < N; ++j) pack.at[j] = Pass::READS_OUT ? blend(values[j], pass.alpha, pass.beta, &pack.at[j]) : T(pass.alpha * values[j]);
    // NVIDIA's compiler sometimes splits a plain store into one for each element.
    if constexpr (sizeof(pack) == 16) __stwb(reinterpret_cast<uint4*>(pass.out + place), hipdriver::bit_cast<uint4>(pack));
    else if constexpr (sizeof(pack) == 8) __stwb(reinterpret_cast<uint2*>(pass.out + place), hipdriver::bit_cast<uint2>(pack));
    else store_whole(pass.out + place, pack);
}
