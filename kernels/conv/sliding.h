// Depthwise convolutions with a small square filter and a stride of 1.
//
// A thread keeps the filters of N channels in registers, and slides them over ROWS x COLS outputs. So it loads and widens
// each input once, where depthwise.h does so for every tap. N is 1 unless channels are the fastest axis.
#pragma once

#include "matrices.h"

// A transposed convolution is the plain one with the filter turned around, and with the rest of the padding.
template <typename T, typename Out, bool TRANSPOSED, bool CHANNELS_LAST, int SIDE, int N, int ROWS, int COLS>
__global__ void __launch_bounds__(128)
convolve_sliding(const T* __restrict__ x, const T* __restrict__ weight, const Out* __restrict__ bias, Out* __restrict__ y, CONV_SIZES(int), bool with_bias) {
    using Sum = Wide<T>;
    constexpr int TAPS = SIDE * SIDE;
    const int step = CHANNELS_LAST ? c : 1;  // From a pixel to the next.
    unsigned rest = thread_in_grid();
    const int lane = CHANNELS_LAST ? Divisor(c / N).split(rest) * N : 0;
    const int left = Divisor(cdiv(out_w, COLS)).split(rest) * COLS, top = Divisor(cdiv(out_h, ROWS)).split(rest) * ROWS;
    const unsigned plane = rest, channel = CHANNELS_LAST ? lane : Divisor(c).split(rest);
    if (rest >= n) return;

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

    const unsigned first_h = top - (TRANSPOSED ? SIDE - 1 - pad_h : pad_h), first_w = left - (TRANSPOSED ? SIDE - 1 - pad_w : pad_w);
    const unsigned corner = ((plane * in_h + first_h) * in_w + first_w) * step + lane;
    Sum sums[ROWS][COLS][N] = {};
#pragma unroll
    for (int h = 0; h < ROWS + SIDE - 1; ++h)
#pragma unroll
        for (int w = 0; w < COLS + SIDE - 1; ++w) {
            const bool is_inside = first_h + h < unsigned(in_h) && first_w + w < unsigned(in_w);
            const Pack<T, N> loaded = load_if<N>(is_inside, x + (corner + (h * unsigned(in_w) + w) * step));
#pragma unroll
            for (int row = h < SIDE ? 0 : h - SIDE + 1; row <= h && row < ROWS; ++row)
#pragma unroll
                for (int col = w < SIDE ? 0 : w - SIDE + 1; col <= w && col < COLS; ++col)
#pragma unroll
                    for (int i = 0; i < N; ++i) sums[row][col][i] += Sum(loaded.at[i]) * filter[(h - row) * SIDE + w - col][i];
        }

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
            if (top + row < out_h && left + col < out_w) store_whole(y + (((plane * out_h + top + row) * out_w + left + col) * step + lane), results);
        }
}
