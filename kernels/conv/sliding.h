// Depthwise convolutions with a small square filter and a stride of 1.
//
// A thread keeps the filters of N channels in registers, and slides them over ROWS x COLS outputs. So it loads and widens
// each input once, where depthwise.h does so for every tap. N is 1 unless channels are the fastest axis.
// On AMD a 7 x 7 filter gets only two rows, since more would spill registers.
#pragma once

#include "depthwise.h"

// ROWS x COLS outputs of N channels. Patches are numbered along a row, then down a plane, and then from plane to plane.
// A plane is one channel of an image, or with channels last all of them.
template <int SIDE, int N, int ROWS, int COLS> struct Patch {
    struct Image { unsigned height, width; };

    Image input, output;
    unsigned step;  // From a pixel to the next.
    unsigned plane, top, left;

    __device__ __forceinline__ Patch(unsigned number, Image input, Image output, unsigned step) : input(input), output(output), step(step), plane(number) {
        left = Divisor(cdiv(output.width, COLS)).split(plane) * COLS;
        top = Divisor(cdiv(output.height, ROWS)).split(plane) * ROWS;
    }

    __device__ __forceinline__ bool has_output(int row, int col) const { return top + row < output.height && left + col < output.width; }
    __device__ __forceinline__ unsigned output_offset(int row, int col) const { return ((plane * output.height + top + row) * output.width + left + col) * step; }

    // Calls visit(row, col, tap, inputs) for every tap of every output. The padding wraps around to beyond the image.
    template <typename T, typename Visit> __device__ __forceinline__ void slide(const T* x, int pad_h, int pad_w, Visit visit) const {
        const unsigned first_h = top - pad_h, first_w = left - pad_w, corner = (plane * input.height + first_h) * input.width + first_w;
#pragma unroll
        for (int h = 0; h < ROWS + SIDE - 1; ++h)
#pragma unroll
            for (int w = 0; w < COLS + SIDE - 1; ++w) {
                const Pack<T, N> inputs = load_if<N>(first_h + h < input.height && first_w + w < input.width, x + (corner + h * input.width + w) * step);
#pragma unroll
                for (int row = h < SIDE ? 0 : h - SIDE + 1; row <= h && row < ROWS; ++row)
#pragma unroll
                    for (int col = w < SIDE ? 0 : w - SIDE + 1; col <= w && col < COLS; ++col) visit(row, col, (h - row) * SIDE + w - col, inputs);
            }
    }
};

// A transposed convolution is the plain one with the filter turned around, and with the rest of the padding.
template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, int SIDE, int N, int ROWS, int COLS>
__global__ void __launch_bounds__(128)
convolve_sliding(const T* __restrict__ x, const T* __restrict__ weight, const Out* __restrict__ bias, Out* __restrict__ y, CONV_SIZES(unsigned), bool with_bias) {
    using Sum = Wide<T>;
    constexpr int TAPS = SIDE * SIDE;
    unsigned number = thread_in_grid();
    const unsigned lane = CHANNELS_LAST ? Divisor(c / N).split(number) * N : 0;
    const Patch<SIDE, N, ROWS, COLS> patch(number, {in_h, in_w}, {out_h, out_w}, CHANNELS_LAST ? c : 1);
    unsigned image = patch.plane;
    const unsigned channel = CHANNELS_LAST ? lane : Divisor(c).split(image);
    if (image >= n) return;

    Sum filter[TAPS][N];
#pragma unroll
    for (int pack = 0; pack < TAPS; ++pack) {
        const Pack<T, N> loaded = load_whole<N>(weight + channel * TAPS + pack * N);
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const int tap = (pack * N + i) % TAPS;
            filter[TRANSPOSED ? TAPS - 1 - tap : tap][(pack * N + i) / TAPS] = Sum(loaded.at[i]);
        }
    }

    Sum sums[ROWS][COLS][N] = {};
    const auto add = [&](int row, int col, int tap, const Pack<T, N>& inputs) __attribute__((always_inline)) {
#pragma unroll
        for (int i = 0; i < N; ++i) sums[row][col][i] += Sum(inputs.at[i]) * filter[tap][i];
    };
    patch.slide(x + lane, TRANSPOSED ? SIDE - 1 - pad_h : pad_h, TRANSPOSED ? SIDE - 1 - pad_w : pad_w, add);

    Sum added[N];
#pragma unroll
    for (int i = 0; i < N; ++i) added[i] = with_bias ? Sum(bias[channel + i]) : Sum(0);
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
#pragma unroll
        for (int col = 0; col < COLS; ++col) {
            Pack<Out, N> results;
#pragma unroll
            for (int i = 0; i < N; ++i) results.at[i] = Out(sums[row][col][i] + added[i]);
            if (patch.has_output(row, col)) store_whole(y + lane + patch.output_offset(row, col), results);
        }
}

// The weight gradient. threadIdx.x chooses N channels, and the rows of the block share out `span` patches of them.
// `partial` is [parts, channels, taps].
template <typename T, bool CHANNELS_LAST, int SIDE, int N, int ROWS, int COLS>
__global__ void __launch_bounds__(128)
correlate_sliding(const T* __restrict__ x, const T* __restrict__ dy, Wide<T>* __restrict__ partial, CONV_SIZES(unsigned), unsigned stripes, unsigned span) {
    using Sum = Wide<T>;
    constexpr int TAPS = SIDE * SIDE;
    const unsigned part = blockIdx.x / stripes, channel = (blockIdx.x % stripes * blockDim.x + threadIdx.x) * N;
    const unsigned end = channel < c ? min((part + 1) * span, unsigned(n * cdiv(out_h, ROWS) * cdiv(out_w, COLS))) : 0;

    Sum sums[TAPS][N] = {};
    for (unsigned number = part * span + threadIdx.y; number < end; number += blockDim.y) {
        Patch<SIDE, N, ROWS, COLS> patch(number, {in_h, in_w}, {out_h, out_w}, CHANNELS_LAST ? c : 1);
        if (!CHANNELS_LAST) patch.plane = patch.plane * c + channel;
        const unsigned lane = CHANNELS_LAST ? channel : 0;
        Pack<T, N> gradients[ROWS][COLS];
#pragma unroll
        for (int row = 0; row < ROWS; ++row)
#pragma unroll
            for (int col = 0; col < COLS; ++col) gradients[row][col] = load_if<N>(patch.has_output(row, col), dy + lane + patch.output_offset(row, col));
        patch.slide(x + lane, pad_h, pad_w, [&](int row, int col, int tap, const Pack<T, N>& inputs) __attribute__((always_inline)) {
#pragma unroll
            for (int i = 0; i < N; ++i) sums[tap][i] += Sum(inputs.at[i]) * Sum(gradients[row][col].at[i]);
        });
    }

    // The block adds up one row of the filter at a time, in a fixed order.
    __shared__ Sum of_thread[SIDE * N][129];
#pragma unroll
    for (int row = 0; row < SIDE; ++row) {
        __syncthreads();
#pragma unroll
        for (int item = 0; item < SIDE * N; ++item) of_thread[item][threadIdx.y * blockDim.x + threadIdx.x] = sums[row * SIDE + item / N][item % N];
        __syncthreads();
        for (int item = threadIdx.y; item < SIDE * N && channel < c; item += blockDim.y) {
            Sum total = 0;
#pragma unroll 8
            for (int other = 0; other < blockDim.y; ++other) total += of_thread[item][other * blockDim.x + threadIdx.x];
            partial[(Size(part) * c + channel + item % N) * TAPS + row * SIDE + item / N] = total;
        }
    }
}
