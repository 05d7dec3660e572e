// What the two-dimensional kernels share. Offsets have 32 bits, and the most common windows are constants.
//
// In NHWC a thread takes N channels, which are 16 bytes. Where it cannot, it takes ROWS places one below the other, which
// share loads and the work of finding them.
#pragma once

#include "windows.h"

// A WIN of 0 leaves the window as it is given.
template <int WIN, int PAD, int STRIDE> __device__ __forceinline__ pool::Axis<int> axis(int in, int out, int win, int pad, int stride) {
    return WIN ? pool::Axis<int>{in, out, WIN, PAD, STRIDE} : pool::Axis<int>{in, out, win, pad, stride};
}

// The first of a thread's places, in planes of this height and width.
template <int N, int ROWS> __device__ __forceinline__ pool::Place<int> first_place(int height, int width, int step) {
    auto place = pool::Place<int>::at(kit::thread_in_grid() * N, 1, (height + ROWS - 1) / ROWS, width, step);
    place.h *= ROWS;
    return place;
}
