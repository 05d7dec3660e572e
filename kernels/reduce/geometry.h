// reduce's `geometry` buffer.
#pragma once

struct Axes {
    long long sizes[4], strides[4];

    // How far into x the element lies that is at this flat position along these axes.
    template <typename Int> __device__ __forceinline__ Int offset(Int position) const {
        Int found = 0;
#pragma unroll
        for (int axis = 3; axis >= 0; --axis) {
            if (position < Int(sizes[axis])) return found + position * Int(strides[axis]);
            found += position % Int(sizes[axis]) * Int(strides[axis]);
            position /= Int(sizes[axis]);
        }
        return found;
    }
};

struct Geometry { Axes kept, reduced; };
