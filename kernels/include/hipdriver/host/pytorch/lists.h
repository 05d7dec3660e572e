// Stand-ins for PyTorch's lists and ranges.
#pragma once

#include "hipdriver/host/pytorch/errors.h"

namespace c10 {

// Unlike PyTorch's, this list owns its elements, and checks every index.
template <typename T> struct ArrayRef : std::vector<T> {
    using Vector = std::vector<T>;

    ArrayRef() = default;
    ArrayRef(const T& only) : Vector(1, only) {}
    ArrayRef(std::initializer_list<T> elements) : Vector(elements) {}
    ArrayRef(const Vector& elements) : Vector(elements) {}
    ArrayRef(const T* first, size_t count) : Vector(first, first + count) {}
    template <typename Pointer, typename = std::enable_if_t<std::is_pointer_v<Pointer>>> ArrayRef(Pointer first, Pointer end) : Vector(first, end) {}
    template <size_t Count> ArrayRef(const std::array<T, Count>& elements) : ArrayRef(elements.data(), Count) {}
    template <size_t Count> ArrayRef(const T (&elements)[Count]) : ArrayRef(elements, Count) {}

    T& operator[](hipdriver::host::Placed<size_t> index) { return this->data()[checked(index)]; }
    const T& operator[](hipdriver::host::Placed<size_t> index) const { return this->data()[checked(index)]; }

    Vector vec() const { return *this; }
    bool equals(const ArrayRef& other) const { return *this == other; }
    ArrayRef slice(size_t first, Place at = Place()) const { return slice(first, this->size() - std::min(first, this->size()), at); }

    ArrayRef slice(size_t first, size_t count, Place at = Place()) const {
        if (count) checked({first + count - 1, at});
        return ArrayRef(this->data() + first, count);
    }

    friend std::ostream& operator<<(std::ostream& out, const ArrayRef& list) {
        out << '[';
        for (size_t at = 0; at < list.size(); ++at) out << (at ? ", " : "") << list[at];
        return out << ']';
    }

private:
    size_t checked(hipdriver::host::Placed<size_t> index) const {
        if (index.value >= this->size()) throw Error(index.at, str("index ", int64_t(index.value), " is out of range for a list of ", this->size()));
        return index.value;
    }
};
using IntArrayRef = ArrayRef<int64_t>;
using IntList = IntArrayRef;
using OptionalIntArrayRef = optional<IntArrayRef>;

template <typename T, unsigned = 0> struct SmallVector : std::vector<T> {
    using std::vector<T>::vector;
    SmallVector(const std::vector<T>& elements) : std::vector<T>(elements) {}

    template <typename Iterator> void append(Iterator first, Iterator end) { this->insert(this->end(), first, end); }
};
using DimVector = SmallVector<int64_t, 5>;

template <typename Iterator> int64_t multiply_integers(Iterator first, Iterator end) { return std::accumulate(first, end, int64_t(1), std::multiplies<>()); }
inline int64_t multiply_integers(const IntArrayRef& numbers) { return multiply_integers(numbers.begin(), numbers.end()); }

template <typename Integer> struct IntegerRange {
    struct Iterator {
        Integer value;

        Integer operator*() const { return value; }
        void operator++() { ++value; }
        bool operator!=(Iterator end) const { return value < end.value; }
    };
    Integer first, limit;

    Iterator begin() const { return {first}; }
    Iterator end() const { return {limit}; }
};

template <typename First, typename Integer> IntegerRange<Integer> irange(First first, Integer end) { return {Integer(first), end}; }
template <typename Integer> IntegerRange<Integer> irange(Integer end) { return {0, end}; }

// Returns an axis that may count from the end as one that counts from the start.
inline int64_t maybe_wrap_dim(int64_t axis, int64_t count, bool scalar_has_axis = true, Place at = Place()) {
    if (count == 0 && scalar_has_axis) count = 1;
    if (axis < -count || axis >= count) throw Error(at, str("dimension ", axis, " is out of range for a tensor of ", count, " dimensions"));
    return axis < 0 ? axis + count : axis;
}

}  // namespace c10
