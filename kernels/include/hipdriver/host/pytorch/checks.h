// Stand-ins for the checks of tensor arguments in ATen/TensorUtils.h.
#pragma once

#include "hipdriver/host/pytorch/tensor.h"

namespace c10 {

using CheckedFrom = const char*;

struct TensorArg {
    Tensor tensor;
    const char* name;
    int pos;

    TensorArg(const Tensor& tensor, const char* name, int pos) : tensor(tensor), name(name), pos(pos) {}
    const Tensor* operator->() const { return &tensor; }
    const Tensor& operator*() const { return tensor; }
};

namespace detail {

template <typename... Parts> void check_argument(bool holds, CheckedFrom function, const TensorArg& argument, Place at, const Parts&... wanted) {
    if (!holds) throw Error(at, str(function, " expects '", argument.name, "' to ", wanted...));
}

// Holds each tensor that is there against the first.
template <typename Check> void check_all_same(CheckedFrom function, const std::vector<TensorArg>& arguments, Place at, Check check) {
    const TensorArg* first = nullptr;
    for (const TensorArg& each : arguments) {
        if (!each->defined()) continue;
        if (first) check(function, *first, each, at);
        else first = &each;
    }
}

}  // namespace detail

#define HIPDRIVER_CHECK(name, holds, wanted, ...)                                              \
    inline void name(CheckedFrom function, const TensorArg& t, ##__VA_ARGS__, Place at = Place()) { \
        detail::check_argument(holds, function, t, at, str wanted);                            \
    }
HIPDRIVER_CHECK(checkDefined, t->defined(), ("be there"))
HIPDRIVER_CHECK(checkContiguous, t->is_contiguous(), ("be contiguous"))
HIPDRIVER_CHECK(checkDim, t->dim() == dims, ("have ", dims, " dimensions"), int64_t dims)
HIPDRIVER_CHECK(checkDimRange, least <= t->dim() && t->dim() < end, ("have ", least, " to ", end - 1, " dimensions"), int64_t least, int64_t end)
HIPDRIVER_CHECK(checkNumel, t->numel() == count, ("have ", count, " elements"), int64_t count)
HIPDRIVER_CHECK(checkSize, t->sizes() == sizes, ("have the sizes ", sizes), const IntArrayRef& sizes)
HIPDRIVER_CHECK(checkSize, t->size(axis, at) == size, ("have the size ", size, " along dimension ", axis), int64_t axis, int64_t size)
HIPDRIVER_CHECK(checkScalarType, t->scalar_type() == type, ("be ", type), ScalarType type)
HIPDRIVER_CHECK(checkScalarTypes, std::count(types.begin(), types.end(), t->scalar_type()), ("be one of ", types), const ArrayRef<ScalarType>& types)
HIPDRIVER_CHECK(checkSameGPU, t->is_cuda() && other->is_cuda(), ("be on the GPU, with '", other.name, "'"), const TensorArg& other)
HIPDRIVER_CHECK(checkSameType, t->scalar_type() == other->scalar_type(), ("have the type of '", other.name, "'"), const TensorArg& other)
HIPDRIVER_CHECK(checkSameSize, t->sizes() == other->sizes(), ("have the sizes of '", other.name, "'"), const TensorArg& other)
HIPDRIVER_CHECK(checkSameNumel, t->numel() == other->numel(), ("have as many elements as '", other.name, "'"), const TensorArg& other)
HIPDRIVER_CHECK(checkSameDim, t->dim() == other->dim(), ("have as many dimensions as '", other.name, "'"), const TensorArg& other)
#undef HIPDRIVER_CHECK

#define HIPDRIVER_CHECK_ALL(what)                                                                             \
    inline void checkAllSame##what(CheckedFrom function, const std::vector<TensorArg>& all, Place at = Place()) { \
        detail::check_all_same(function, all, at, checkSame##what);                                           \
    }
HIPDRIVER_CHECK_ALL(GPU)
HIPDRIVER_CHECK_ALL(Type)
HIPDRIVER_CHECK_ALL(Size)
HIPDRIVER_CHECK_ALL(Numel)
#undef HIPDRIVER_CHECK_ALL

inline void checkAllDefined(CheckedFrom function, const std::vector<TensorArg>& all, Place at = Place()) {
    for (const TensorArg& each : all) checkDefined(function, each, at);
}

inline void checkAllContiguous(CheckedFrom function, const std::vector<TensorArg>& all, Place at = Place()) {
    for (const TensorArg& each : all) checkContiguous(function, each, at);
}

}  // namespace c10
