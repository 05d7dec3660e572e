// Calling a launcher with the driver's arguments, and telling the driver what it returns.
#pragma once

#include "hipdriver/host/launch.h"

namespace hipdriver::host {

// How a parameter or a result of one type passes. pytorch/extension.h adds PyTorch's types.
template <typename T, typename = void> struct Passing {
    static constexpr int64_t KIND = kind_of<T>();

    // The driver sends nothing for a parameter that keeps its default value.
    static T read(const std::string& bytes) {
        T value{};
        if constexpr (std::is_trivially_copyable_v<T>) memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
        return value;
    }

    static void report(const T& value) {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) ask("status", Place(), {int64_t(value), std::is_same_v<T, bool>, std::is_same_v<T, Error>});
    }
};

template <typename T> struct Passing<std::vector<T>> {
    static constexpr int64_t KIND = kind_of<T>();

    static std::vector<T> read(const std::string& bytes) {
        std::vector<T> values;
        for (size_t at = 0; at < bytes.size(); at += sizeof(T)) values.push_back(Passing<T>::read(bytes.substr(at, sizeof(T))));
        return values;
    }

    // A list of numbers is no status.
    static void report(const std::vector<T>& values) {
        if constexpr (std::is_class_v<T>)
            for (const T& each : values) Passing<T>::report(each);
    }
};

template <typename... T> struct Passing<std::tuple<T...>> {
    static void report(const std::tuple<T...>& values) {
        std::apply([](const T&... each) { (Passing<T>::report(each), ...); }, values);
    }
};

template <typename First, typename Second> struct Passing<std::pair<First, Second>> : Passing<std::tuple<First, Second>> {};

template <typename Result, typename... Parameters> int describe_launcher(Result (*)(Parameters...)) {
    return *ask("parameters", Place(), {Passing<std::decay_t<Parameters>>::KIND...});
}

template <typename Result, typename... Parameters, typename Defaults>
void call(Result (*launcher)(Parameters...), const std::vector<std::string>& arguments, Defaults set_defaults) {
    auto next = arguments.begin();
    std::tuple<std::decay_t<Parameters>...> values{Passing<std::decay_t<Parameters>>::read(*next++)...};
    set_defaults(values);
    const auto invoke = [&](auto&... each) -> Result { return launcher(static_cast<Parameters>(each)...); };
    if constexpr (std::is_void_v<Result>) std::apply(invoke, values);
    else Passing<std::decay_t<Result>>::report(std::apply(invoke, values));
}

}  // namespace hipdriver::host
