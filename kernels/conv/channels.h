// What the kernels without a matrix product share: finding pixels, and loading a few channels of one in either layout.
#pragma once

#include "products.h"

// The patches of one channel. Their offsets count pixels.
template <bool TRANSPOSED> __device__ inline Patches<float, TRANSPOSED> patches_of_one_channel(const Shape<int>& shape, const Phase<TRANSPOSED>& phase) {
    return {nullptr, {shape.n, 1, 1, 1, shape.axes}, phase};
}

// A thread's N channels of some images, from `first` on. The last channel stands in for any that lie past it.
// IN_PACKS says that they are neighbours in memory, and aligned.
template <typename T, int N, bool CHANNELS_LAST, bool IN_PACKS> struct OwnChannels {
    const T* data;
    int first, channels, pixels;

    // Returns what the pixels of an image must be moved by, if they are numbered through all images.
    __device__ unsigned shift(unsigned image) const { return CHANNELS_LAST ? 0 : image * (channels - 1) * pixels; }

    // Returns a row of the patches, with an offset that `load` takes.
    template <typename Patches> __device__ Spot row(const Patches& patches, unsigned index) const {
        Spot spot = patches.row(index);
        spot.offset += shift(patches.pixels.point(index).box);
        return spot;
    }

    // Returns the channels of one pixel, or zeros.
    __device__ __forceinline__ Pack<T, N> load(bool exists, unsigned pixel) const {
        if (IN_PACKS) return load_if<N>(exists, data + (pixel * channels + first));
        Pack<T, N> pack;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const unsigned channel = min(first + i, channels - 1);
            pack.at[i] = load_if<1>(exists, data + (CHANNELS_LAST ? pixel * channels + channel : pixel + channel * pixels)).at[0];
        }
        return pack;
    }
};
