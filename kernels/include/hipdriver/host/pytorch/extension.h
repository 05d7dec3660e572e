// All that a PyTorch extension's host code is given in the place of PyTorch, and how its types pass to and from the driver.
#pragma once

#include "hipdriver/host/pytorch/checks.h"
#include "hipdriver/host/pytorch/factories.h"

namespace hipdriver::host {

template <> struct Passing<c10::Tensor> {
    static constexpr int64_t KIND = kind_of<void*>();

    static c10::Tensor read(const std::string& bytes) {
        const Numbers numbers = Passing<Numbers>::read(bytes);
        if (numbers.empty()) return {};
        const size_t axes = numbers.size() / 2 - 1;
        const int64_t* sizes = numbers.data() + 2;
        return c10::Tensor::borrow(reinterpret_cast<void*>(numbers[0]), {sizes, axes}, {sizes + axes, axes}, {c10::ScalarType(numbers[1]), c10::kCUDA});
    }

    static void report(const c10::Tensor& tensor) {
        if (tensor.defined()) ask("result", Place(), tensor.cuda().layout_numbers());
        else ask("result", Place());
    }
};

template <typename T> struct Passing<c10::ArrayRef<T>> : Passing<std::vector<T>> {};
template <> struct Passing<c10::Scalar> : Passing<double> {};

template <typename T> struct Passing<std::optional<T>> : Passing<T> {
    static std::optional<T> read(const std::string& bytes) { return bytes.empty() ? std::nullopt : std::optional<T>(Passing<T>::read(bytes)); }
    static void report(const std::optional<T>& value) { Passing<T>::report(value.value_or(T())); }
};

}  // namespace hipdriver::host
