// y = change(x), from an x of any strides to a packed y. One thread takes one element.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

// The `geometry` buffer of an operator that takes any shape.
struct Strided { Size rank, sizes[8], strides[8]; };

template <typename T, typename Change> __device__ void each(const T* x, T* y, const Strided* geometry, Size count, Change change) {
    const Size id = thread_in_grid();
    if (id >= count) return;
    Size from = 0, rest = id;
    for (int axis = geometry->rank - 1; axis >= 0; rest /= geometry->sizes[axis--]) from += rest % geometry->sizes[axis] * geometry->strides[axis];
    y[id] = change(x[from]);
}
