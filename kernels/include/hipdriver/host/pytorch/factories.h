// Stand-ins for PyTorch's functions that make tensors.
#pragma once

#include "hipdriver/host/pytorch/tensor.h"

namespace c10 {

inline Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, TensorOptions options = {}, Place at = Place()) {
    return Tensor::allocate(sizes, strides, options, at);
}

inline Tensor empty(IntArrayRef sizes, TensorOptions options = {}, optional<MemoryFormat> format = {}, Place at = Place()) {
    return Tensor::allocate(sizes, Tensor::packed_strides(sizes, format ? format : options.given_format, at), options, at);
}

inline Tensor full(IntArrayRef sizes, Scalar value, TensorOptions options = {}, Place at = Place()) {
    return empty(sizes, TensorOptions(value.usual_type()).merge_in(options), {}, at).fill_(value, at);
}

inline Tensor zeros(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) { return full(sizes, 0.0, options, at); }
inline Tensor ones(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) { return full(sizes, 1.0, options, at); }
inline Tensor scalar_tensor(Scalar value, TensorOptions options = {}, Place at = Place()) { return full({}, value.toDouble(), options, at); }

inline Tensor empty_like(const Tensor& model, TensorOptions options = {}, optional<MemoryFormat> format = {}, Place at = Place()) {
    return model.like(options, format, at);
}

inline Tensor full_like(const Tensor& model, Scalar value, TensorOptions options = {}, optional<MemoryFormat> format = {}, Place at = Place()) {
    return model.like(options, format, at).fill_(value, at);
}

inline Tensor zeros_like(const Tensor& model, TensorOptions options = {}, optional<MemoryFormat> format = {}, Place at = Place()) {
    return full_like(model, 0, options, format, at);
}

inline Tensor ones_like(const Tensor& model, TensorOptions options = {}, optional<MemoryFormat> format = {}, Place at = Place()) {
    return full_like(model, 1, options, format, at);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options = {}) {
    return Tensor::borrow(data, sizes, strides, options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, TensorOptions options = {}) {
    return Tensor::borrow(data, sizes, Tensor::packed_strides(sizes), options);
}

// As torch::tensor does, this makes 64-bit integers of whole numbers, and floats of real ones.
template <typename T> Tensor tensor(const std::vector<T>& values, TensorOptions options = {}, Place at = Place()) {
    const Tensor given = empty(values.size(), CppTypeToScalarType<T>::value, {}, at);
    std::copy(values.begin(), values.end(), given.data_ptr<T>());
    return given.to(TensorOptions(Scalar(T()).usual_type()).merge_in(options), at);
}

template <typename T> Tensor tensor(std::initializer_list<T> values, TensorOptions options = {}, Place at = Place()) {
    return tensor(std::vector<T>(values), options, at);
}

template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>> Tensor tensor(T value, TensorOptions options = {}, Place at = Place()) {
    return tensor(std::vector<T>(1, value), options, at).squeeze();
}

// For whole numbers of several types, such as {x.size(0), 1}.
inline Tensor tensor(const IntArrayRef& values, TensorOptions options = {}, Place at = Place()) { return tensor(values.vec(), options, at); }

}  // namespace c10
