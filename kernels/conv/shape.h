// A convolution's sizes, as parameters and as one value.
//
// Every forward kernel here also takes transposed problems. That makes it a data gradient too: the header of the data
// gradient's file only exchanges the two sides, and turns `transposed` over.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

#define CONV_SIZES(Int)                                                                                        \
    Int n, Int c, Int k, Int groups,                                                                           \
    Int in_d, Int out_d, Int fil_d, Int pad_d, Int out_pad_d, Int stride_d, Int dilation_d,                    \
    Int in_h, Int out_h, Int fil_h, Int pad_h, Int out_pad_h, Int stride_h, Int dilation_h,                    \
    Int in_w, Int out_w, Int fil_w, Int pad_w, Int out_pad_w, Int stride_w, Int dilation_w

// The output padding is already part of the outputs' sizes.
#define CONV_SHAPE                                                                                             \
    {n, groups, c / groups, k / groups,                                                                        \
     {{in_d, out_d, fil_d, pad_d, stride_d, dilation_d},                                                       \
      {in_h, out_h, fil_h, pad_h, stride_h, dilation_h},                                                       \
      {in_w, out_w, fil_w, pad_w, stride_w, dilation_w}}}

// Something for each axis. It is no array, because g++ 12 with -ftrivial-auto-var-init, as the sanitizer has it, clears
// the wrong bytes of a struct that has padding after a long array of structs.
template <typename T> struct ByAxis {
    T d, h, w;

    __device__ __forceinline__ T& operator[](int axis) { return axis == 0 ? d : axis == 1 ? h : w; }
    __device__ __forceinline__ const T& operator[](int axis) const { return axis == 0 ? d : axis == 1 ? h : w; }
};

template <typename Int> struct Axis { Int inputs, outputs, taps, pad, stride, dilation; };

// c and k are those of one group.
template <typename Int> struct Shape {
    Int n, groups, c, k;
    ByAxis<Axis<Int>> axes;

    __device__ Int in_pixels() const { return axes.d.inputs * axes.h.inputs * axes.w.inputs; }
    __device__ Int out_pixels() const { return axes.d.outputs * axes.h.outputs * axes.w.outputs; }
    __device__ Int taps() const { return axes.d.taps * axes.h.taps * axes.w.taps; }

    // A transposed convolution has the weight gradient of the plain one that goes from its outputs to its inputs.
    __device__ Shape reversed_if(bool transposed) const {
        if (!transposed) return *this;
        Shape reversed{n, groups, k, c};
#pragma unroll
        for (int i = 0; i < 3; ++i) {
            const Axis<Int>& axis = axes[i];
            reversed.axes[i] = {axis.outputs, axis.inputs, axis.taps, axis.pad, axis.stride, axis.dilation};
        }
        return reversed;
    }
};

// A packed [images, channels, pixels] tensor in either layout. A filter is an image whose pixels are its taps.
template <bool CHANNELS_LAST> struct Planes {
    Size channels, pixels;

    struct Element { Size image, channel, pixel; };

    __device__ Size offset(Size image, Size channel, Size pixel) const {
        return CHANNELS_LAST ? (image * pixels + pixel) * channels + channel : (image * channels + channel) * pixels + pixel;
    }

    __device__ Element element(Size offset) const {
        const Size image = offset / (channels * pixels), within = offset % (channels * pixels);
        return CHANNELS_LAST ? Element{image, within % channels, within / channels} : Element{image, within / pixels, within % pixels};
    }
};
