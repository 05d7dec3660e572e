// Stand-ins for PyTorch's macros that check conditions and that dispatch on element types.
#pragma once

#include "hipdriver/host/pytorch/types.h"

namespace c10::detail {

template <typename... Parts> [[noreturn]] void fail(Place at, const char* condition, const Parts&... message) {
    throw Error(at, sizeof...(message) ? str(message...) : str(condition, " is false"));
}

// What a check such as TORCH_CHECK_EQ gives, to which a message may be added with <<.
struct Message {
    template <typename T> Message& operator<<(const T&) { return *this; }
};

inline Message check(bool holds, const char* condition, Place at = Place()) {
    if (!holds) fail(at, condition);
    return {};
}

}  // namespace c10::detail

#define TORCH_CHECK(condition, ...) \
    if (!(condition)) { c10::detail::fail(c10::Place(), #condition, ##__VA_ARGS__); }
#define TORCH_CHECK_VALUE TORCH_CHECK
#define TORCH_CHECK_TYPE TORCH_CHECK
#define TORCH_CHECK_INDEX TORCH_CHECK
#define TORCH_CHECK_NOT_IMPLEMENTED TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_CHECK TORCH_CHECK
#define AT_ERROR(...) c10::detail::fail(c10::Place(), "", __VA_ARGS__)
#define TORCH_CHECK_EQ(p, q) c10::detail::check((p) == (q), #p " == " #q)
#define TORCH_CHECK_NE(p, q) c10::detail::check((p) != (q), #p " != " #q)
#define TORCH_CHECK_LE(p, q) c10::detail::check((p) <= (q), #p " <= " #q)
#define TORCH_CHECK_LT(p, q) c10::detail::check((p) < (q), #p " < " #q)
#define TORCH_CHECK_GE(p, q) c10::detail::check((p) >= (q), #p " >= " #q)
#define TORCH_CHECK_GT(p, q) c10::detail::check((p) > (q), #p " > " #q)
#define TORCH_WARN(...) void()
#define TORCH_WARN_ONCE(...) void()

#define C10_CUDA_CHECK(...)                                          \
    do {                                                             \
        const cudaError_t hipdriver_error = (__VA_ARGS__);           \
        TORCH_CHECK(!hipdriver_error, cudaGetErrorString(hipdriver_error)) \
    } while (false)
#define C10_HIP_CHECK C10_CUDA_CHECK
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define C10_HIP_KERNEL_LAUNCH_CHECK C10_CUDA_KERNEL_LAUNCH_CHECK
#define C10_LIKELY(...) (__VA_ARGS__)
#define C10_UNLIKELY(...) (__VA_ARGS__)

#define AT_DISPATCH_SWITCH(type, name, ...)                                                      \
    [&] {                                                                                        \
        const c10::ScalarType hipdriver_type = type;                                             \
        switch (hipdriver_type) {                                                                \
            __VA_ARGS__                                                                          \
            default: AT_ERROR('"', name, "\" not implemented for '", hipdriver_type, "'");       \
        }                                                                                        \
    }()
#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, alias, ...)          \
    case type: {                                                   \
        using alias = c10::impl::ScalarTypeToCPPTypeT<type>;       \
        return __VA_ARGS__();                                      \
    }
#define AT_DISPATCH_CASE(type, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(type, scalar_t, __VA_ARGS__)

#define AT_DISPATCH_CASE_FLOATING_TYPES(...) AT_DISPATCH_CASE(c10::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) AT_DISPATCH_CASE(c10::kHalf, __VA_ARGS__) AT_DISPATCH_CASE(c10::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES_AND_HALF(...) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(c10::kHalf, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)                                                                                  \
    AT_DISPATCH_CASE(c10::kByte, __VA_ARGS__) AT_DISPATCH_CASE(c10::kChar, __VA_ARGS__) AT_DISPATCH_CASE(c10::kShort, __VA_ARGS__) \
    AT_DISPATCH_CASE(c10::kInt, __VA_ARGS__) AT_DISPATCH_CASE(c10::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

// A family of types, with none to three more.
#define HIPDRIVER_DISPATCH(family, type, name, ...) AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##family(__VA_ARGS__))
#define HIPDRIVER_DISPATCH_AND(family, p, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(p, __VA_ARGS__))
#define HIPDRIVER_DISPATCH_AND2(family, p, q, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(p, __VA_ARGS__) AT_DISPATCH_CASE(q, __VA_ARGS__))
#define HIPDRIVER_DISPATCH_AND3(family, p, q, r, type, name, ...)                                              \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##family(__VA_ARGS__) AT_DISPATCH_CASE(p, __VA_ARGS__) \
                                       AT_DISPATCH_CASE(q, __VA_ARGS__) AT_DISPATCH_CASE(r, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(...) HIPDRIVER_DISPATCH(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) HIPDRIVER_DISPATCH(FLOATING_TYPES_AND_HALF, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) HIPDRIVER_DISPATCH_AND(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) HIPDRIVER_DISPATCH_AND2(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) HIPDRIVER_DISPATCH_AND3(FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) HIPDRIVER_DISPATCH(REDUCED_FLOATING_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) HIPDRIVER_DISPATCH(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) HIPDRIVER_DISPATCH_AND(INTEGRAL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) HIPDRIVER_DISPATCH(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) HIPDRIVER_DISPATCH_AND(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) HIPDRIVER_DISPATCH_AND2(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) HIPDRIVER_DISPATCH_AND3(ALL_TYPES, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(type, name, ...)                                               \
    AT_DISPATCH_SWITCH(type, name, AT_PRIVATE_CASE_TYPE_USING_HINT(c10::kInt, index_t, __VA_ARGS__) \
                                       AT_PRIVATE_CASE_TYPE_USING_HINT(c10::kLong, index_t, __VA_ARGS__))
