// PyTorch's templates that kernels use: the types of sums, and accessors. See pytorch.h.
#pragma once

#include "hipdriver/stand_ins/pytorch.h"

namespace hipdriver::pytorch::templates {

template <typename T> using opmath_type = std::conditional_t<!std::is_integral_v<T> && sizeof(T) < 4, float, T>;
template <typename T, bool OnDevice> using acc_type = std::conditional_t<std::is_integral_v<T>, int64_t, opmath_type<T>>;

template <typename T> struct DefaultPtrTraits { typedef T* PtrType; };
template <typename T> struct RestrictPtrTraits { typedef T* PtrType; };

// What indexing an accessor gives, until the last axis gives an element.
template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t> struct TensorAccessor {
    T* first;
    const Index *sizes, *strides;

    HIPDRIVER_INLINE T* data() const { return first; }
    HIPDRIVER_INLINE Index size(Index axis) const { return sizes[axis]; }
    HIPDRIVER_INLINE Index stride(Index axis) const { return strides[axis]; }
    HIPDRIVER_INLINE decltype(auto) operator[](Index at) const {
        if constexpr (Axes == 1) return first[at * strides[0]];
        else return TensorAccessor<T, Axes - 1, Traits, Index>{first + at * strides[0], sizes + 1, strides + 1};
    }
};

template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t> struct GenericPackedTensorAccessor {
    T* first;
    Index sizes[Axes], strides[Axes];

    HIPDRIVER_INLINE GenericPackedTensorAccessor(T* data, const int64_t* all_sizes, const int64_t* all_strides) : first(data) {
        for (size_t axis = 0; axis < Axes; ++axis) {
            sizes[axis] = all_sizes[axis];
            strides[axis] = all_strides[axis];
        }
    }

    HIPDRIVER_INLINE T* data() const { return first; }
    HIPDRIVER_INLINE Index size(Index axis) const { return sizes[axis]; }
    HIPDRIVER_INLINE Index stride(Index axis) const { return strides[axis]; }
    HIPDRIVER_INLINE decltype(auto) operator[](Index at) const { return TensorAccessor<T, Axes, Traits, Index>{first, sizes, strides}[at]; }
};

template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, Axes, Traits, Index>;
template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, Axes, Traits, int32_t>;
template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, Axes, Traits, int64_t>;

}  // namespace hipdriver::pytorch::templates
