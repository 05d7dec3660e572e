// Depthwise convolutions, which have no sum over channels and so no use for a matrix product.
//
// A thread has a few neighbouring channels, which share the work of finding a pixel. threadIdx.x chooses those, and
// threadIdx.y the pixels. With channels first a block is one thread wide, so that its loads are coalesced too.
#pragma once

#include "products.h"

// The patches of one channel. Their offsets count pixels.
template <bool TRANSPOSED> __device__ inline Patches<float, TRANSPOSED> patches_of_one_channel(const Shape<int>& shape, const Phase<TRANSPOSED>& phase) {
    return {nullptr, {shape.n, 1, 1, 1, {shape.axes[0], shape.axes[1], shape.axes[2]}}, phase};
}

// A thread's N channels of some images, from `first` on. Those past the last channel are zero.
template <typename T, int N, bool CHANNELS_LAST> struct OwnChannels {
    const T* data;
    int first, channels, pixels;

    // Returns what the pixels of an image must be moved by, if they are numbered through all images.
    __device__ unsigned shift(unsigned image) const { return CHANNELS_LAST ? 0 : image * (channels - 1) * pixels; }

    __device__ __forceinline__ Pack<T, N> load(unsigned pixel) const {
        if (CHANNELS_LAST) return load_pack<N>(data + (pixel * channels + first), channels - first, channels % N == 0, T{});
        Pack<T, N> pack;
#pragma unroll
        for (int i = 0; i < N; ++i) pack.at[i] = first + i < channels ? data[pixel + (first + i) * pixels] : T{};
        return pack;
    }
};

// A thread has N channels of four pixels. The block's filters lie in shared memory, widened, as [taps, channels].
template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, int OWN_CHANNELS>
__global__ void __launch_bounds__(256)
convolve_channels(const T* x, const T* weight, const Out* bias, Out* y, CONV_SIZES(int), bool with_bias, int stripes) {
    constexpr int N = OWN_CHANNELS, OWN_PIXELS = 4;
    using Sum = Wide<T>;
    extern __shared__ __align__(16) char dynamic[];
    Pack<Sum, N>* filters = reinterpret_cast<Pack<Sum, N>*>(dynamic);
    const Shape<int> shape CONV_SHAPE;
    const unsigned phases = Phase<TRANSPOSED>::count(shape), stripe = blockIdx.x / phases % stripes, chunk = blockIdx.x / phases / stripes;
    const Phase<TRANSPOSED> phase(shape, blockIdx.x % phases);
    const auto patches = patches_of_one_channel(shape, phase);
    const OwnChannels<T, N, CHANNELS_LAST> own{x, int(stripe * blockDim.x + threadIdx.x) * N, c, shape.in_pixels()};

    const int taps = phase.tap_count();
    for (int item = threadIdx.y; item < taps * N; item += blockDim.y) {
        const int tap = item / N, channel = own.first + item % N;
        const T value = channel < c ? weight[channel * shape.taps() + phase.tap_in_filter(shape, patches.taps.point(tap))] : T{};
        filters[tap * blockDim.x + threadIdx.x].at[item % N] = Sum(value);
    }
    __syncthreads();
    if (own.first >= c) return;

    const unsigned first_pixel = chunk * OWN_PIXELS * blockDim.y + threadIdx.y;
    Spot pixels[OWN_PIXELS];
#pragma unroll
    for (int p = 0; p < OWN_PIXELS; ++p) {
        pixels[p] = patches.row(first_pixel + p * blockDim.y);
        pixels[p].offset += own.shift(patches.pixels.point(first_pixel + p * blockDim.y).box);
    }

    Sum sums[OWN_PIXELS][N] = {};
    for (int tap = 0; tap < taps; ++tap) {
        const Spot spot = patches.column(tap);
        const Pack<Sum, N> filter = filters[tap * blockDim.x + threadIdx.x];
        Pack<T, N> values[OWN_PIXELS];
#pragma unroll
        for (int p = 0; p < OWN_PIXELS; ++p) values[p] = patches.has(pixels[p], spot) ? own.load(pixels[p].offset + spot.offset) : Pack<T, N>{};
#pragma unroll
        for (int p = 0; p < OWN_PIXELS; ++p)
#pragma unroll
            for (int i = 0; i < N; ++i) sums[p][i] += Sum(values[p].at[i]) * filter.at[i];
    }

    const Shape<int> as_one_group{n, 1, c, k, {shape.axes[0], shape.axes[1], shape.axes[2]}};
    const ImageOutput<Out, Sum, TRANSPOSED, CHANNELS_LAST> output{y, with_bias ? bias : nullptr, as_one_group, phase};
#pragma unroll
    for (int p = 0; p < OWN_PIXELS; ++p) {
        const unsigned pixel = first_pixel + p * blockDim.y;
        if constexpr (CHANNELS_LAST) {
            output.store(pixel, own.first, sums[p]);
        } else {
#pragma unroll
            for (int i = 0; i < N; ++i) output.template store<1>(own.first + i, pixel, {sums[p][i]});
        }
    }
}

// A thread sums four channels of nine taps over its share of `span` pixels, and the block adds those sums up.
// `partial` is [parts, channels, taps].
template <typename T, bool CHANNELS_LAST>
__global__ void __launch_bounds__(256)
correlate_channels(const T* x, const T* dy, Wide<T>* partial, CONV_SIZES(int), bool transposed, int stripes, int span) {
    constexpr int N = 4, OWN_TAPS = 9;
    using Sum = Wide<T>;
    __shared__ Sum of_thread[OWN_TAPS * N][257];
    const Shape<int> shape = Shape<int> CONV_SHAPE.reversed_if(transposed);
    const int taps = shape.taps(), tap_sets = (taps + OWN_TAPS - 1) / OWN_TAPS;
    const int first_tap = blockIdx.x % tap_sets * OWN_TAPS, stripe = blockIdx.x / tap_sets % stripes, part = blockIdx.x / tap_sets / stripes;
    const int first = (stripe * blockDim.x + threadIdx.x) * N;
    const OwnChannels<T, N, CHANNELS_LAST> inputs{transposed ? dy : x, first, c, shape.in_pixels()};
    const OwnChannels<T, N, CHANNELS_LAST> outputs{transposed ? x : dy, first, c, shape.out_pixels()};
    const auto patches = patches_of_one_channel(shape, Phase<false>(shape, 0));

    Spot spots[OWN_TAPS];
#pragma unroll
    for (int t = 0; t < OWN_TAPS; ++t) spots[t] = patches.column(first_tap + t);

    Sum sums[OWN_TAPS][N] = {};
    const unsigned end = first < c ? part * span + min(span, n * shape.out_pixels() - part * span) : 0;
    for (unsigned index = part * span + threadIdx.y; index < end; index += blockDim.y) {
        const unsigned image = patches.pixels.point(index).box;
        const Spot pixel = patches.row(index);
        const Pack<T, N> gradient = outputs.load(index + outputs.shift(image));
        Pack<T, N> values[OWN_TAPS];
#pragma unroll
        for (int t = 0; t < OWN_TAPS; ++t) values[t] = patches.has(pixel, spots[t]) ? inputs.load(pixel.offset + spots[t].offset + inputs.shift(image)) : Pack<T, N>{};
#pragma unroll
        for (int t = 0; t < OWN_TAPS; ++t)
#pragma unroll
            for (int i = 0; i < N; ++i) sums[t][i] += Sum(values[t].at[i]) * Sum(gradient.at[i]);
    }

#pragma unroll
    for (int item = 0; item < OWN_TAPS * N; ++item) of_thread[item][threadIdx.y * blockDim.x + threadIdx.x] = sums[item / N][item % N];
    __syncthreads();
    for (int item = threadIdx.y; item < OWN_TAPS * N; item += blockDim.y) {
        const int tap = first_tap + item / N, channel = first + item % N;
        if (tap >= taps || channel >= c) continue;
        Sum total = 0;
#pragma unroll 8
        for (int other = 0; other < blockDim.y; ++other) total += of_thread[item][other * blockDim.x + threadIdx.x];
        partial[(Size(part) * c + channel) * taps + tap] = total;
    }
}

template <typename Out> __global__ void sum_channel_parts(const Wide<Out>* partial, Out* dweight, int count, int parts) {
    const Size id = thread_in_grid();
    if (id < count) dweight[id] = Out(sum_of_parts(partial + id, count, parts));
}
