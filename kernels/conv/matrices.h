// The matrices of an implicit gemm. None is ever stored: each says where a run of its elements lies.
//
// A run is 16 bytes of neighbouring channels, and lies along a row. The tensors have their channels last, and each
// group's channels fill whole runs; repack.h makes such a copy of any other. Rows and columns are looked up apart, as
// spots, so that a thread can keep those that it needs for every slice. Offsets count runs.
#pragma once

#include "shape.h"

template <typename T> constexpr int RUN = 16 / sizeof(T);

template <typename T> __device__ inline int runs_of(int channels) { return (channels + RUN<T> - 1) / RUN<T>; }

// Returns N neighbours, or zeros. The choice is made on whole words, so that nothing has to wait for the load.
template <int N, typename T> __device__ inline Pack<T, N> load_if(bool exists, const T* from) {
    Moved<T, N> words{};
    if (exists) words = *reinterpret_cast<const Moved<T, N>*>(from);
    return hipdriver::bit_cast<Pack<T, N>>(words);
}

// Divides numbers below 2^31 by multiplying.
struct Divisor {
    unsigned value, inverse;

    __device__ Divisor(int divisor) : value(max(divisor, 1)), inverse(~0u / value) {}

    // Returns the remainder, and leaves the quotient in `number`.
    __device__ unsigned split(unsigned& number) const {
        unsigned quotient = __umulhi(number, inverse), remainder = number - quotient * value;
        if (remainder >= value) ++quotient, remainder -= value;
        number = quotient;
        return remainder;
    }
};

// Numbers the points of one box after another.
struct Box {
    Divisor d, h, w;

    struct Point { unsigned box, along[3]; };

    __device__ Point point(unsigned index) const {
        const unsigned at_w = w.split(index), at_h = h.split(index), at_d = d.split(index);
        return {index, {at_d, at_h, at_w}};
    }
};

// Some outputs along one axis, which all use the same taps. The ith is output first + i step. With its jth tap, which
// is first_tap + j tap_step of the filter, it reads input origin + i advance + j spread.
struct Walk {
    int count, first, step;
    int taps, first_tap, tap_step;
    int origin, advance, spread;

    __device__ static Walk plain(const Axis<int>& axis) { return {axis.outputs, 0, 1, axis.taps, 0, 1, -axis.pad, axis.stride, axis.dilation}; }

    // In a transposed convolution, an output's remainder by the stride decides which taps reach it.
    __device__ static Walk transposed(const Axis<int>& axis, int first) {
        if (axis.stride == 1) return {axis.outputs, 0, 1, axis.taps, 0, 1, axis.pad, 1, -axis.dilation};
        Walk walk{(axis.outputs - 1 - first) / axis.stride + 1, first, axis.stride, 0, 0, 0, 0, 1, 0};
        for (int tap = 0; tap < axis.taps; ++tap) {
            const int scaled = first + axis.pad - tap * axis.dilation, input = scaled / axis.stride;
            if (input * axis.stride != scaled) continue;
            if (walk.taps == 0) walk.first_tap = tap, walk.origin = input;
            if (walk.taps == 1) walk.tap_step = tap - walk.first_tap, walk.spread = input - walk.origin;
            ++walk.taps;
        }
        return walk;
    }
};

// The outputs that use the same taps along every axis. A plain convolution has one phase, and a transposed one has
// a phase for each remainder, so that no tap is multiplied in vain.
template <bool TRANSPOSED> struct Phase {
    ByAxis<Walk> walks;

    __device__ static int along(const Axis<int>& axis) { return TRANSPOSED && axis.stride > 1 ? min(axis.stride, axis.outputs) : 1; }
    __device__ static int count(const Shape<int>& shape) { return along(shape.axes.d) * along(shape.axes.h) * along(shape.axes.w); }

    __device__ Phase(const Shape<int>& shape, int number) {
#pragma unroll
        for (int i = 2; i >= 0; --i) {
            const Axis<int>& axis = shape.axes[i];
            walks[i] = TRANSPOSED ? Walk::transposed(axis, number % along(axis)) : Walk::plain(axis);
            number /= along(axis);
        }
    }

    __device__ int pixel_count() const { return walks.d.count * walks.h.count * walks.w.count; }
    __device__ int tap_count() const { return walks.d.taps * walks.h.taps * walks.w.taps; }
    __device__ Box pixels() const { return {walks.d.count, walks.h.count, walks.w.count}; }
    __device__ Box taps() const { return {walks.d.taps, walks.h.taps, walks.w.taps}; }

    // Returns the number of a point of pixels() among all the output pixels of an image.
    __device__ unsigned pixel_in_image(const Shape<int>& shape, const Box::Point& point) const {
        unsigned pixel = 0;
#pragma unroll
        for (int i = 0; i < 3; ++i) pixel = pixel * shape.axes[i].outputs + walks[i].first + point.along[i] * walks[i].step;
        return pixel;
    }

    // Returns the number of a point of taps() among all the taps of a filter.
    __device__ unsigned tap_in_filter(const Shape<int>& shape, const Box::Point& point) const {
        unsigned tap = 0;
#pragma unroll
        for (int i = 0; i < 3; ++i) tap = tap * shape.axes[i].taps + walks[i].first_tap + point.along[i] * walks[i].tap_step;
        return tap;
    }
};

// A row or a column. A run's offset, and its place in the image, are the sums of its row's and its column's.
// They wrap around, so what lies before the image is as far outside it as what lies behind.
struct Spot {
    bool exists;
    unsigned offset, along[3];
};

// A matrix as it is stored.
template <typename T> struct Stored {
    static constexpr bool IS_PATCHES = false;
    const Pack<T>* data;
    int rows, runs, pitch;

    __device__ Spot row(unsigned index) const { return {index < rows, index * pitch}; }
    __device__ Spot column(unsigned run) const { return {run < runs, run}; }
    __device__ bool has(const Spot& p, const Spot& q) const { return p.exists && q.exists; }
};

// A row for each output pixel of a phase, in all images. It has the input channels under one tap after another.
template <typename T, bool TRANSPOSED> struct Patches {
    static constexpr bool IS_PATCHES = true;
    const Pack<T>* data;
    Shape<int> shape;
    Phase<TRANSPOSED> phase;
    Box pixels = phase.pixels(), taps = phase.taps();
    Divisor runs = runs_of<T>(shape.c);

    __device__ Spot row(unsigned index) const {
        const Box::Point pixel = pixels.point(index);
        Spot spot{pixel.box < shape.n, pixel.box};
#pragma unroll
        for (int i = 0; i < 3; ++i) step_into(spot, i, phase.walks[i].origin + pixel.along[i] * phase.walks[i].advance);
        spot.offset *= shape.groups * runs.value;
        return spot;
    }

    __device__ Spot column(unsigned index) const {
        const unsigned run = runs.split(index);
        const Box::Point tap = taps.point(index);
        Spot spot{tap.box == 0, 0};
#pragma unroll
        for (int i = 0; i < 3; ++i) step_into(spot, i, tap.along[i] * phase.walks[i].spread);
        spot.offset = spot.offset * shape.groups * runs.value + run;
        return spot;
    }

    __device__ bool has(const Spot& p, const Spot& q) const {
        bool is_inside = p.exists & q.exists;
#pragma unroll
        for (int i = 0; i < 3; ++i) is_inside &= p.along[i] + q.along[i] < unsigned(shape.axes[i].inputs);
        return is_inside;
    }

    __device__ void step_into(Spot& spot, int axis, unsigned place) const {
        spot.along[axis] = place;
        spot.offset = spot.offset * shape.axes[axis].inputs + place;
    }
};

// The weights of a transposed convolution: a row for each column of its patches, with the output channels along it.
template <typename T> struct TransposedFilters {
    static constexpr bool IS_PATCHES = false;
    const Pack<T>* data;
    Shape<int> shape;
    Phase<true> phase;
    Box taps = phase.taps();
    Divisor channels = runs_of<T>(shape.c) * RUN<T>;

    __device__ Spot row(unsigned index) const {
        const unsigned channel = channels.split(index);
        const Box::Point tap = taps.point(index);
        return {channel < shape.c && tap.box == 0, (channel * shape.taps() + phase.tap_in_filter(shape, tap)) * runs_of<T>(shape.k)};
    }

    __device__ Spot column(unsigned run) const { return {run < runs_of<T>(shape.k), run}; }
    __device__ bool has(const Spot& p, const Spot& q) const { return p.exists && q.exists; }
};

// A matrix as a tile sees it: lines that are summed along their depth. With ALONG_K its rows are the lines.
template <typename T, typename Matrix, bool IS_ALONG_K> struct Factor : Matrix {
    static constexpr bool ALONG_K = IS_ALONG_K;

    __device__ Spot line(unsigned index) const { return ALONG_K ? this->row(index) : this->column(index / RUN<T>); }
    __device__ Spot depth(unsigned index) const { return ALONG_K ? this->column(index / RUN<T>) : this->row(index); }
    __device__ const Pack<T>* address(const Spot& p, const Spot& q) const { return this->data + (p.offset + q.offset); }
};
