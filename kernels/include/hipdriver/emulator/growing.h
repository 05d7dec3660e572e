// A list that grows. It is empty when all its bytes are zero, and the emulator builds faster without <vector>.
#pragma once

#include "launch.h"

namespace emulator {

template <typename T> T* allocate_zeroed(size_t count = 1) {
    T* memory = static_cast<T*>(calloc(count, sizeof(T)));
    if (!memory) stop("unavailable", "no memory for the emulator");
    return memory;
}

template <typename T> struct Growing {
    T* items;
    size_t count, capacity;

    void add(const T& item) {
        if (count == capacity) items = static_cast<T*>(realloc(items, (capacity = 2 * capacity + 16) * sizeof(T)));
        if (!items) stop("unavailable", "no memory for the emulator");
        items[count++] = item;
    }

    T* begin() const { return items; }
    T* end() const { return items + count; }
};

}  // namespace emulator
