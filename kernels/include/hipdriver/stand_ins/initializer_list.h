// std::initializer_list, for the emulator and for hiprtc. The driver includes it only for a kernel that uses it.
#pragma once

namespace std {

// The compiler fills this class in itself, and expects exactly a pointer and then a length.
template <typename T> class initializer_list {
    const T* first_;
    size_t count_;

    __device__ constexpr initializer_list(const T* first, size_t count) : first_(first), count_(count) {}

public:
    using value_type = T;
    using size_type = size_t;
    using iterator = const T*;
    using const_iterator = const T*;

    __device__ constexpr initializer_list() : first_(nullptr), count_(0) {}
    __device__ constexpr size_t size() const { return count_; }
    __device__ constexpr const T* begin() const { return first_; }
    __device__ constexpr const T* end() const { return first_ + count_; }
};

}  // namespace std
