// One thread for each element of the result. These take every problem, and are here to be obviously right.
#pragma once

#include "shape.h"

// Returns the input that a tap brings to an output, or -1 if it brings none.
__device__ inline Size input_of(const Axis<Size>& axis, Size output, Size tap, bool transposed) {
    Size input = output * axis.stride + tap * axis.dilation - axis.pad;
    if (transposed) {
        const Size scaled = output + axis.pad - tap * axis.dilation;
        input = scaled % axis.stride == 0 ? scaled / axis.stride : -1;
    }
    return input >= 0 && input < axis.inputs ? input : -1;
}

template <typename T, typename Out, bool CHANNELS_LAST>
__global__ void convolve(const T* x, const T* weight, const Out* bias, Out* y, CONV_SIZES(Size), bool transposed, bool with_bias) {
    const Shape<Size> shape CONV_SHAPE;
    const auto& [d, h, w] = shape.axes;
    const Planes<CHANNELS_LAST> of_x{c, shape.in_pixels()}, of_y{k, shape.out_pixels()};
    const Planes<CHANNELS_LAST> of_weight{transposed ? shape.k : shape.c, shape.taps()};
    const Size id = thread_in_grid();
    const auto [image, channel, pixel] = of_y.element(id);
    if (image >= n) return;
    const Size first = channel / shape.k * shape.c, within = channel % shape.k;
    const Size at_d = pixel / out_w / out_h, at_h = pixel / out_w % out_h, at_w = pixel % out_w;

    Wide<T> sum = with_bias ? Wide<T>(bias[channel]) : 0;
    for (Size tap_d = 0; tap_d < fil_d; ++tap_d) {
        const Size from_d = input_of(d, at_d, tap_d, transposed);
        for (Size tap_h = 0; from_d >= 0 && tap_h < fil_h; ++tap_h) {
            const Size from_h = input_of(h, at_h, tap_h, transposed);
            for (Size tap_w = 0; from_h >= 0 && tap_w < fil_w; ++tap_w) {
                const Size from_w = input_of(w, at_w, tap_w, transposed);
                const Size from = (from_d * in_h + from_h) * in_w + from_w, tap = (tap_d * fil_h + tap_h) * fil_w + tap_w;
                for (Size i = 0; from_w >= 0 && i < shape.c; ++i) {
                    const Size place = transposed ? of_weight.offset(first + i, within, tap) : of_weight.offset(channel, i, tap);
                    sum += Wide<T>(x[of_x.offset(image, first + i, from)]) * Wide<T>(weight[place]);
                }
            }
        }
    }
    y[id] = Out(sum);
}

template <typename T, typename Out, bool CHANNELS_LAST>
__global__ void correlate(const T* x, const T* dy, Out* dweight, CONV_SIZES(Size), bool transposed) {
    const Shape<Size> shape = Shape<Size> CONV_SHAPE.reversed_if(transposed);
    const T *inputs = transposed ? dy : x, *outputs = transposed ? x : dy;
    const auto& [d, h, w] = shape.axes;
    const Planes<CHANNELS_LAST> of_inputs{groups * shape.c, shape.in_pixels()}, of_outputs{groups * shape.k, shape.out_pixels()};
    const Size id = thread_in_grid();
    const auto [filter, within, tap] = Planes<CHANNELS_LAST>{shape.c, shape.taps()}.element(id);
    if (filter >= groups * shape.k) return;
    const Size channel = filter / shape.k * shape.c + within;
    const Size tap_d = tap / fil_w / fil_h, tap_h = tap / fil_w % fil_h, tap_w = tap % fil_w;

    Wide<T> sum = 0;
    for (Size at_d = 0; at_d < d.outputs; ++at_d) {
        const Size from_d = input_of(d, at_d, tap_d, false);
        for (Size at_h = 0; from_d >= 0 && at_h < h.outputs; ++at_h) {
            const Size from_h = input_of(h, at_h, tap_h, false);
            for (Size at_w = 0; from_h >= 0 && at_w < w.outputs; ++at_w) {
                const Size from_w = input_of(w, at_w, tap_w, false);
                const Size from = (from_d * h.inputs + from_h) * w.inputs + from_w, at = (at_d * h.outputs + at_h) * w.outputs + at_w;
                for (Size image = 0; from_w >= 0 && image < n; ++image)
                    sum += Wide<T>(inputs[of_inputs.offset(image, channel, from)]) * Wide<T>(outputs[of_outputs.offset(image, filter, at)]);
            }
        }
    }
    dweight[id] = Out(sum);
}
