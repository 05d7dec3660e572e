// The `geometry` buffer, which describes getitem with several index tensors, other axes or slices.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

struct Geometry {
    static constexpr int AXES = 5;

    Size tensors;             // Tensor j's indices start at index[j * index_length].
    Size index_length;
    Size axis;                // Which of dy's axes runs along the indices.
    Size start;               // Where dx's view begins, in elements.
    Size dy_sizes[AXES];      // With ones in front, to make five.
    Size dx_steps[AXES];      // In dx, for each axis of dy; 0 for `axis`.
    Size index_sizes[AXES];   // Of the axis of dx's view that each tensor addresses.
    Size index_steps[AXES];

    // Sets `place` to where row `row` of dy goes in dx. If an index is out of range, raises its flag and returns false.
    template <typename Index> __device__ bool locate(const Index* index, Size row, int* error, Size& place) const {
        bool is_valid = true;
        place = start;
        for (int j = 0; j < tensors; ++j) {
            const Size value = index[j * index_length + row], size = index_sizes[j];
            if (value < -size || value >= size) error[j] = -1, is_valid = false;
            else place += (value < 0 ? value + size : value) * index_steps[j];
        }
        return is_valid;
    }

    // A column counts over all of dy's axes but `axis`. Row r's element is then at dy + r * row_step, and at place + dx.
    struct Column { Size dy, row_step, dx; };

    __device__ Column column(Size number) const {
        Column found{0, 0, 0};
        Size step = 1;
        for (int at = AXES - 1; at >= 0; step *= dy_sizes[at--]) {
            if (at == axis) found.row_step = step;
            if (at == axis || dy_sizes[at] == 1) continue;
            const Size coordinate = number % dy_sizes[at];
            number /= dy_sizes[at];
            found.dy += coordinate * step, found.dx += coordinate * dx_steps[at];
        }
        return found;
    }
};
