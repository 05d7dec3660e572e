// Convolutions with at most four output channels in a group, such as to or from the colours of an image. A tile of a
// matrix product would be nearly empty.
//
// A thread sums all of a group's outputs for four pixels. With channels last, the threads of a row of the block share
// out the input channels, N at a time, so that their loads are coalesced. The group's filters lie in shared memory.
#pragma once

#include "channels.h"

template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, int OWN_CHANNELS>
__global__ void __launch_bounds__(256)
convolve_narrow(const T* x, const T* weight, const Out* bias, Out* y, CONV_SIZES(int), bool with_bias) {
    constexpr int N = OWN_CHANNELS, OWN_PIXELS = 4, OUTPUTS = 4;
    using Sum = Wide<T>;
    extern __shared__ __align__(16) char dynamic[];
    Pack<Sum, OUTPUTS>* filters = reinterpret_cast<Pack<Sum, OUTPUTS>*>(dynamic);  // [taps, N, packs]
    const Shape<int> shape CONV_SHAPE;
    const unsigned phases = Phase<TRANSPOSED>::count(shape), group = blockIdx.x / phases % groups, chunk = blockIdx.x / phases / groups;
    const Phase<TRANSPOSED> phase(shape, blockIdx.x % phases);
    const auto patches = patches_of_one_channel(shape, phase);
    const int taps = phase.tap_count(), packs = shape.c / N;

    const Planes<CHANNELS_LAST> of_weight{TRANSPOSED ? shape.k : shape.c, shape.taps()};
    for (int item = threadIdx.y * blockDim.x + threadIdx.x; item < taps * shape.c; item += 256) {
        const int tap = phase.tap_in_filter(shape, patches.taps.point(item / shape.c)), channel = item % packs * N + item / packs % N;
#pragma unroll
        for (int j = 0; j < OUTPUTS; ++j) {
            const Size place = TRANSPOSED ? of_weight.offset(group * shape.c + channel, j, tap) : of_weight.offset(group * shape.k + j, channel, tap);
            filters[item].at[j] = j < shape.k ? Sum(weight[place]) : Sum(0);
        }
    }
    __syncthreads();

    OwnChannels<T, N, CHANNELS_LAST, CHANNELS_LAST> own{x, 0, c, shape.in_pixels()};
    const unsigned first_pixel = chunk * OWN_PIXELS * blockDim.y + threadIdx.y;
    Spot pixels[OWN_PIXELS];
#pragma unroll
    for (int p = 0; p < OWN_PIXELS; ++p) pixels[p] = own.row(patches, first_pixel + p * blockDim.y);

    Sum sums[OWN_PIXELS][OUTPUTS] = {};
    for (int tap = 0; tap < taps; ++tap) {
        const Spot spot = patches.column(tap);
#pragma unroll(N == 1 ? 4 : 1)
        for (int pack = threadIdx.x; pack < packs; pack += blockDim.x) {
            own.first = group * shape.c + pack * N;
            Pack<T, N> values[OWN_PIXELS];
#pragma unroll
            for (int p = 0; p < OWN_PIXELS; ++p) values[p] = own.load(patches.has(pixels[p], spot), pixels[p].offset + spot.offset);
#pragma unroll
            for (int i = 0; i < N; ++i) {
                const Pack<Sum, OUTPUTS> filter = filters[(tap * N + i) * packs + pack];
#pragma unroll
                for (int p = 0; p < OWN_PIXELS; ++p)
#pragma unroll
                    for (int j = 0; j < OUTPUTS; ++j) sums[p][j] += Sum(values[p].at[i]) * filter.at[j];
            }
        }
    }

    const auto output = ImageOutput<Out, Sum, TRANSPOSED, CHANNELS_LAST>::of_group(y, with_bias ? bias : nullptr, shape, phase, group);
#pragma unroll
    for (int p = 0; p < OWN_PIXELS; ++p) {
        for (int bits = blockDim.x / 2; bits > 0; bits /= 2)
#pragma unroll
            for (int j = 0; j < OUTPUTS; ++j) sums[p][j] += __shfl_xor(sums[p][j], bits);
        if (threadIdx.x == 0) output.store_channels(first_pixel + p * blockDim.y, 0, sums[p]);
    }
}
