// The little of <algorithm>, <array> and <utility> that kernels use.
#pragma once

namespace hipdriver::standard {

template <typename T> HIPDRIVER_INLINE void swap(T& a, T& b) {
    T first = a;
    a = b;
    b = first;
}

template <typename T> HIPDRIVER_INLINE constexpr T clamp(T value, T low, T high) { return value < low ? low : high < value ? high : value; }

template <typename First, typename Second> struct pair {
    First first;
    Second second;
};

template <typename First, typename Second> HIPDRIVER_INLINE constexpr pair<First, Second> make_pair(First first, Second second) {
    return {first, second};
}

template <typename T, size_t Size> struct array {
    T items[Size];

    HIPDRIVER_INLINE static constexpr size_t size() { return Size; }
    HIPDRIVER_INLINE constexpr T& operator[](size_t at) { return items[at]; }
    HIPDRIVER_INLINE constexpr const T& operator[](size_t at) const { return items[at]; }
    HIPDRIVER_INLINE constexpr T* data() { return items; }
    HIPDRIVER_INLINE constexpr const T* data() const { return items; }
    HIPDRIVER_INLINE constexpr T* begin() { return items; }
    HIPDRIVER_INLINE constexpr const T* begin() const { return items; }
    HIPDRIVER_INLINE constexpr T* end() { return items + Size; }
    HIPDRIVER_INLINE constexpr const T* end() const { return items + Size; }
    HIPDRIVER_INLINE void fill(T value) {
        for (T& item : items) item = value;
    }
};

}  // namespace hipdriver::standard
