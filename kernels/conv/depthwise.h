// Depthwise convolutions, which have no sum over channels and so no use for a matrix product.
//
// A thread has a few neighbouring channels, which share the work of finding a pixel. threadIdx.x chooses those, and
// threadIdx.y the pixels. With channels first a block is one thread wide, so that its loads are coalesced too.
#pragma once

#include "channels.h"

// A thread has N channels of four pixels. The block's filters lie in shared memory, widened, as [taps, channels].
template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, bool IN_PACKS, int OWN_CHANNELS>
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
    const OwnChannels<T, N, CHANNELS_LAST, IN_PACKS> own{x, int(stripe * blockDim.x + threadIdx.x) * N, c, shape.in_pixels()};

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
    for (int p = 0; p < OWN_PIXELS; ++p) pixels[p] = own.row(patches, first_pixel + p * blockDim.y);

    Sum sums[OWN_PIXELS][N] = {};
    for (int tap = 0; tap < taps; ++tap) {
        const Spot spot = patches.column(tap);
        const Pack<Sum, N> filter = filters[tap * blockDim.x + threadIdx.x];
        Pack<T, N> values[OWN_PIXELS];
#pragma unroll
        for (int p = 0; p < OWN_PIXELS; ++p) values[p] = own.load(patches.has(pixels[p], spot), pixels[p].offset + spot.offset);
#pragma unroll
        for (int p = 0; p < OWN_PIXELS; ++p)
#pragma unroll
            for (int i = 0; i < N; ++i) sums[p][i] += Sum(values[p].at[i]) * filter.at[i];
    }

    const Shape<int> as_one_group{n, 1, c, k, shape.axes};
    const ImageOutput<Out, Sum, TRANSPOSED, CHANNELS_LAST> output{y, with_bias ? bias : nullptr, as_one_group, phase};
#pragma unroll
    for (int p = 0; p < OWN_PIXELS; ++p) output.store_channels(first_pixel + p * blockDim.y, own.first, sums[p]);
}

// A thread sums four channels of nine taps over its share of `span` pixels, and the block adds those sums up.
// `partial` is [parts, channels, taps].
template <typename T, bool CHANNELS_LAST, bool IN_PACKS>
__global__ void __launch_bounds__(256)
correlate_channels(const T* x, const T* dy, Wide<T>* partial, CONV_SIZES(int), bool transposed, int stripes, int span) {
    constexpr int N = 4, OWN_TAPS = 9;
    using Sum = Wide<T>;
    __shared__ Sum of_thread[OWN_TAPS * N][257];
    const Shape<int> shape = Shape<int> CONV_SHAPE.reversed_if(transposed);
    const int taps = shape.taps(), tap_sets = (taps + OWN_TAPS - 1) / OWN_TAPS;
    const int first_tap = blockIdx.x % tap_sets * OWN_TAPS, stripe = blockIdx.x / tap_sets % stripes, part = blockIdx.x / tap_sets / stripes;
    const int first = (stripe * blockDim.x + threadIdx.x) * N;
    const OwnChannels<T, N, CHANNELS_LAST, IN_PACKS> inputs{transposed ? dy : x, first, c, shape.in_pixels()};
    const OwnChannels<T, N, CHANNELS_LAST, IN_PACKS> outputs{transposed ? x : dy, first, c, shape.out_pixels()};
    const auto patches = patches_of_one_channel(shape, Phase<false>(shape, 0));

    __shared__ Spot spots[OWN_TAPS];
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (thread < OWN_TAPS) spots[thread] = patches.column(first_tap + thread);
    __syncthreads();

    Sum sums[OWN_TAPS][N] = {};
    const unsigned end = first < c ? part * span + min(span, n * shape.out_pixels() - part * span) : 0;
    for (unsigned index = part * span + threadIdx.y; index < end; index += blockDim.y) {
        const Spot pixel = inputs.row(patches, index);
        const Pack<T, N> gradient = outputs.load(true, index + outputs.shift(patches.pixels.point(index).box));
        Pack<T, N> values[OWN_TAPS];
#pragma unroll
        for (int t = 0; t < OWN_TAPS; ++t) values[t] = inputs.load(patches.has(pixel, spots[t]), pixel.offset + spots[t].offset);
#pragma unroll
        for (int t = 0; t < OWN_TAPS; ++t)
#pragma unroll
            for (int i = 0; i < N; ++i) sums[t][i] += Sum(values[t].at[i]) * Sum(gradient.at[i]);
    }

#pragma unroll
    for (int item = 0; item < OWN_TAPS * N; ++item) of_thread[item][thread] = sums[item / N][item % N];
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
    const unsigned id = thread_in_grid();
    const auto sum = add_parts<1>(partial, id, count, parts);
    if (threadIdx.y == 0 && id < count) dweight[id] = Out(sum.at[0]);
}
