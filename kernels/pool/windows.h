// One window of a pooling, and the windows that cover one cell. A thread takes N neighbouring channels, which must be 1
// unless channels are the fastest axis. `Int` is the type of offsets.
#pragma once

#include <hipdriver/kit.h>

namespace pool {

using namespace kit;

enum Algorithm { MAX, AVG, AVG_IN };

template <typename Int> struct Axis {
    Int in, out, win, pad, stride;

    __device__ Int start(Int window) const { return window * stride - pad; }
    __device__ Int inside(Int window) const { return min(start(window) + win, in) - max(start(window), Int(0)); }
    __device__ Int nearest(Int cell) const { return min(max(cell, Int(0)), in - 1); }

    // The last window that starts at or before a cell, and whether one of those reaches it.
    __device__ Int last_over(Int cell) const { return min((cell + pad) / stride, out - 1); }
    __device__ bool covers(Int window, Int cell) const { return window >= 0 && cell < start(window) + win; }
};

// An element of one tensor, and where its plane lies in the other.
template <typename Int> struct Place { Int d, h, w, plane, step; };

template <typename Int> struct Shape {
    Int c;
    Axis<Int> d, h, w;
    bool is_nhwc;

    __device__ __forceinline__ Place<Int> place(Int at, Int depth, Int height, Int width, Int other_plane) const {
        using Unsigned = std::conditional_t<sizeof(Int) == 4, uint32_t, uint64_t>;  // It divides faster.
        const Unsigned step = is_nhwc ? c : 1, pixel = at / step, line = pixel / Unsigned(width), layer = line / Unsigned(height);
        const Unsigned image = layer / Unsigned(depth);
        return {Int(layer - image * depth), Int(line - layer * height), Int(pixel - line * width),
                Int(image * other_plane * step + (at - pixel * step)), Int(step)};
    }

    __device__ __forceinline__ Place<Int> of_output(Int at) const { return place(at, d.out, h.out, w.out, d.in * h.in * w.in); }
    __device__ __forceinline__ Place<Int> of_input(Int at) const { return place(at, d.in, h.in, w.in, d.out * h.out * w.out); }

    __device__ __forceinline__ Int divisor(int algorithm, Int od, Int oh, Int ow) const {
        return algorithm == AVG ? d.inside(od) * h.inside(oh) * w.inside(ow) : d.win * h.win * w.win;
    }
};

// Writes y[at] and, unless it is null, index[at]. A cell in the padding is read as the nearest one inside, which
// changes no maximum and lets every load start at once. The first of equal maxima wins, and a NaN loses to any number.
template <int N, typename T, typename Index, typename Int>
__device__ __forceinline__ void forward(const T* x, T* y, Index* index, bool with_index, int algorithm, const Shape<Int>& shape, Int at) {
    using Real = Wide<T>;
    const auto& [c, d, h, w, is_nhwc] = shape;
    const Place<Int> out = shape.of_output(at);
    Real results[N];
    Pack<Index, N> winners = {};
#pragma unroll
    for (int lane = 0; lane < N; ++lane) results[lane] = algorithm == MAX ? NAN : 0;

    for (Int k = 0; k < d.win; ++k)
#pragma unroll 3
        for (Int i = 0; i < h.win; ++i)
#pragma unroll 3
            for (Int j = 0; j < w.win; ++j) {
                const Int id = d.start(out.d) + k, ih = h.start(out.h) + i, iw = w.start(out.w) + j;
                const bool is_inside = d.nearest(id) == id && h.nearest(ih) == ih && w.nearest(iw) == iw;
                const Int cell = (d.nearest(id) * h.in + h.nearest(ih)) * w.in + w.nearest(iw);
                const Pack<T, N> values = load_whole<N>(x + out.plane + cell * out.step);
#pragma unroll
                for (int lane = 0; lane < N; ++lane) {
                    const Real value = Real(values.at[lane]), before = results[lane];
                    results[lane] = algorithm == MAX ? fmax(before, value) : before + (is_inside ? value : 0);
                    if (with_index && results[lane] != before) winners.at[lane] = cell;
                }
            }

    const Real scale = algorithm == MAX ? 1 : 1 / Real(shape.divisor(algorithm, out.d, out.h, out.w));
    Pack<T, N> stored;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) stored.at[lane] = T(results[lane] * scale);
    store_whole(y + at, stored);
    if (with_index) store_whole(index + at, winners);
}

// Writes dx[at], gathered from the windows that cover its cell, so it needs neither atomics nor zeros beforehand.
template <int N, typename T, typename Index, typename Int>
__device__ __forceinline__ void backward(const T* dy, const Index* index, T* dx, int algorithm, const Shape<Int>& shape, Int at) {
    using Real = Wide<T>;
    const auto& [c, d, h, w, is_nhwc] = shape;
    const Place<Int> in = shape.of_input(at);
    const Int cell = (in.d * h.in + in.h) * w.in + in.w;
    const Int last_d = d.last_over(in.d), last_h = h.last_over(in.h), last_w = w.last_over(in.w);
    Real sums[N] = {};

    for (Int od = last_d; d.covers(od, in.d); --od)
        for (Int oh = last_h; h.covers(oh, in.h); --oh)
            for (Int ow = last_w; w.covers(ow, in.w); --ow) {
                const Int from = in.plane + ((od * h.out + oh) * w.out + ow) * in.step;
                const Pack<T, N> values = load_whole<N>(dy + from);
                const Pack<Index, N> winners = algorithm == MAX ? load_whole<N>(index + from) : Pack<Index, N>{};
                const Real scale = algorithm == MAX ? 1 : 1 / Real(shape.divisor(algorithm, od, oh, ow));
#pragma unroll
                for (int lane = 0; lane < N; ++lane)
                    if (algorithm != MAX || winners.at[lane] == cell) sums[lane] += Real(values.at[lane]) * scale;
            }

    Pack<T, N> stored;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) stored.at[lane] = T(sums[lane]);
    store_whole(dx + at, stored);
}

}  // namespace pool
