// One window of a pooling, and the windows that cover one cell. A thread takes N neighbouring channels, which must be 1
// unless channels are the fastest axis. `Int` is the type of offsets.
#pragma once

#include <hipdriver/kit.h>

namespace pool {

using namespace kit;

enum Algorithm { MAX, AVG, AVG_IN };

template <typename Int> using Unsigned = std::conditional_t<sizeof(Int) == 4, uint32_t, uint64_t>;  // It divides faster.

// How many turns of a loop over a window are unrolled. With 64-bit offsets, registers would run out.
template <typename Int> constexpr int UNROLLED = sizeof(Int) == 4 ? 3 : 1;

template <typename Int> struct Axis {
    Int in, out, win, pad, stride;

    __device__ Int start(Int window) const { return window * stride - pad; }
    __device__ Int inside(Int window) const { return min(start(window) + win, in) - max(start(window), Int(0)); }
    __device__ Int nearest(Int cell) const { return min(max(cell, Int(0)), in - 1); }

    // The windows that cover a cell are among the `most_over_a_cell` that end with `last_over`. For a small window, that
    // count leaves `out` aside, so that it can be a constant.
    __device__ Int last_over(Int cell) const { return min(Int(Unsigned<Int>(cell + pad) / Unsigned<Int>(stride)), out - 1); }
    __device__ Int most_over_a_cell() const { return win <= 3 ? (win + stride - 1) / stride : min((win + stride - 1) / stride, out); }
    __device__ bool covers(Int window, Int cell) const { return window >= 0 && cell < start(window) + win; }
};

// A cell or a window. Its plane is the `channel` of the `image`-th group of `step` planes that are interleaved.
template <typename Int> struct Place {
    Int image, d, h, w, channel, step;

    // The place at this flat position in a tensor whose planes have these sizes.
    static __device__ __forceinline__ Place at(Unsigned<Int> position, Unsigned<Int> depth, Unsigned<Int> height, Unsigned<Int> width, Unsigned<Int> step) {
        const Unsigned<Int> pixel = position / step, line = pixel / width, layer = line / height;
        return {Int(layer / depth), Int(layer % depth), Int(line % height), Int(pixel % width), Int(position % step), Int(step)};
    }

    // Where an offset within its plane lies in a tensor whose planes have so many elements.
    __device__ __forceinline__ Int in_tensor(Int offset, Int plane) const { return (image * plane + offset) * step + channel; }
};

template <typename Int> struct Shape {
    Int step;  // From a cell to the next: the channels in NHWC, and 1 in NCHW.
    Axis<Int> d, h, w;

    __device__ __forceinline__ Place<Int> window_at(Int position) const { return Place<Int>::at(position, d.out, h.out, w.out, step); }
    __device__ __forceinline__ Place<Int> cell_at(Int position) const { return Place<Int>::at(position, d.in, h.in, w.in, step); }
    __device__ __forceinline__ Int cell(Int id, Int ih, Int iw) const { return (id * h.in + ih) * w.in + iw; }
    __device__ __forceinline__ Int window(Int od, Int oh, Int ow) const { return (od * h.out + oh) * w.out + ow; }
    __device__ __forceinline__ Int cells() const { return d.in * h.in * w.in; }
    __device__ __forceinline__ Int windows() const { return d.out * h.out * w.out; }

    // What a window's result is multiplied by.
    template <typename Real> __device__ __forceinline__ Real scale(int algorithm, Int od, Int oh, Int ow) const {
        if (algorithm == MAX) return 1;
        const Int divisor = algorithm == AVG ? d.inside(od) * h.inside(oh) * w.inside(ow) : d.win * h.win * w.win;
        if constexpr (sizeof(Real) == 4) return __fdividef(1, divisor);
        else return 1 / Real(divisor);
    }
};

template <int N, typename T, typename Index> struct Pooled {
    Pack<T, N> values;
    Pack<Index, N> winners;

    __device__ __forceinline__ void store(T* y, Index* index, bool with_index, Size at) const {
        store_whole(y + at, values);
        if (with_index) store_whole(index + at, winners);
    }
};

// One window's result. load(cell, i, j) returns a cell of the plane, which is in row i and column j of the window.
// A cell in the padding is read as the nearest one inside, which changes no maximum and lets every load start at once.
// The first of equal maxima wins, and a NaN loses to any number.
template <int N, typename Index, typename T, typename Int, typename Load>
__device__ __forceinline__ Pooled<N, T, Index> pooled_from(Load load, int algorithm, const Shape<Int>& shape, const Place<Int>& out) {
    using Real = Wide<T>;
    constexpr int TURNS = UNROLLED<Int>;
    const auto& [step, d, h, w] = shape;
    Pooled<N, T, Index> pooled = {};
    Real results[N];
#pragma unroll
    for (int lane = 0; lane < N; ++lane) results[lane] = algorithm == MAX ? NAN : 0;

    for (Int k = 0; k < d.win; ++k)
#pragma unroll TURNS
        for (Int i = 0; i < h.win; ++i)
#pragma unroll TURNS
            for (Int j = 0; j < w.win; ++j) {
                const Int id = d.start(out.d) + k, ih = h.start(out.h) + i, iw = w.start(out.w) + j;
                const bool is_inside = d.nearest(id) == id && h.nearest(ih) == ih && w.nearest(iw) == iw;
                const Int cell = shape.cell(d.nearest(id), h.nearest(ih), w.nearest(iw));
                const Pack<T, N> values = load(cell, i, j);
#pragma unroll
                for (int lane = 0; lane < N; ++lane) {
                    const Real value = Real(values.at[lane]), before = results[lane];
                    results[lane] = algorithm == MAX ? fmax(before, value) : before + (is_inside ? value : 0);
                    if (results[lane] != before) pooled.winners.at[lane] = cell;
                }
            }

    const Real scale = shape.template scale<Real>(algorithm, out.d, out.h, out.w);
#pragma unroll
    for (int lane = 0; lane < N; ++lane) pooled.values.at[lane] = T(results[lane] * scale);
    return pooled;
}

// The same, from memory.
template <int N, typename Index, typename T, typename Int>
__device__ __forceinline__ Pooled<N, T, Index> pooled(const T* x, int algorithm, const Shape<Int>& shape, const Place<Int>& out) {
    const auto load = [&](Int cell, Int, Int) { return load_whole<N>(x + out.in_tensor(cell, shape.cells())); };
    return pooled_from<N, Index, T>(load, algorithm, shape, out);
}

// One cell's gradient, gathered from the windows that cover it, so dx needs neither atomics nor zeros beforehand.
template <int N, typename T, typename Index, typename Int>
__device__ __forceinline__ Pack<T, N> gradient(const T* dy, const Index* index, int algorithm, const Shape<Int>& shape, const Place<Int>& in) {
    using Real = Wide<T>;
    constexpr int TURNS = UNROLLED<Int>;
    const auto& [step, d, h, w] = shape;
    Real sums[N] = {};

    for (Int k = 0; k < d.most_over_a_cell(); ++k)
#pragma unroll TURNS
        for (Int i = 0; i < h.most_over_a_cell(); ++i)
#pragma unroll TURNS
            for (Int j = 0; j < w.most_over_a_cell(); ++j) {
                const Int od = d.last_over(in.d) - k, oh = h.last_over(in.h) - i, ow = w.last_over(in.w) - j;
                if (!(d.covers(od, in.d) && h.covers(oh, in.h) && w.covers(ow, in.w))) continue;
                const Int from = in.in_tensor(shape.window(od, oh, ow), shape.windows());
                const Pack<T, N> values = load_whole<N>(dy + from);
                const Pack<Index, N> winners = algorithm == MAX ? load_whole<N>(index + from) : Pack<Index, N>{};
                const Real scale = shape.template scale<Real>(algorithm, od, oh, ow);
#pragma unroll
                for (int lane = 0; lane < N; ++lane)
                    if (algorithm != MAX || winners.at[lane] == shape.cell(in.d, in.h, in.w)) sums[lane] += Real(values.at[lane]) * scale;
            }

    Pack<T, N> gradient;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) gradient.at[lane] = T(sums[lane]);
    return gradient;
}

}  // namespace pool
