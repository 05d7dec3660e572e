// Has the compiler write a kernel's parameter types into the binary, where the driver reads them.
// Arguments are then packed by what the compiler saw, whatever aliases and traits the source went through.
#pragma once

namespace hipdriver {

// fp8.h adds the letters of its types.
template <typename T, typename = void> struct OtherLetter { static constexpr char value = 'x'; };

// The letters are those of driver/devices/arguments.py.
template <typename T> __host__ __device__ constexpr char letter() {
    if constexpr (std::is_same_v<T, void>) return 'v';
    else if constexpr (std::is_same_v<T, bool>) return '?';
    else if constexpr (std::is_same_v<T, float>) return 'f';
    else if constexpr (std::is_same_v<T, double>) return 'd';
    else if constexpr (std::is_same_v<T, __half>) return 'e';
#ifdef HIPDRIVER_HAS_FLOAT16
    else if constexpr (std::is_same_v<T, _Float16>) return 'e';
#endif
    else if constexpr (std::is_same_v<T, __nv_bfloat16> || std::is_same_v<T, hip_bfloat16>) return 'E';
    else if constexpr (std::is_same_v<T, float2>) return 'F';
    else if constexpr (std::is_same_v<T, double2>) return 'D';
    else if constexpr (std::is_integral_v<T> || __is_enum(T)) return (std::is_signed_v<T> ? " bh i   q" : " BH I   Q")[sizeof(T)];
    else return OtherLetter<T>::value;
}

template <int Length> struct Text { char letters[Length]; };

// "<hipdriver NN:" and, for each parameter, '*' or ' ' and a letter; then ">".
template <int Entry, typename... Parameters>
__host__ __device__ constexpr Text<15 + 2 * sizeof...(Parameters)> describe(void (*)(Parameters...)) {
    Text<15 + 2 * sizeof...(Parameters)> text{{'<', 'h', 'i', 'p', 'd', 'r', 'i', 'v', 'e', 'r', ' ', '0' + Entry / 10, '0' + Entry % 10, ':'}};
    int at = 14;
    ((text.letters[at++] = std::is_pointer_v<Parameters> ? '*' : ' ',
      text.letters[at++] = letter<std::remove_cv_t<std::remove_pointer_t<Parameters>>>()), ...);
    text.letters[at] = '>';
    return text;
}

}  // namespace hipdriver

#define HIPDRIVER_DESCRIBE(entry, ...)                                          \
    extern "C" {                                                                \
    __device__ __attribute__((used)) auto hipdriver_description_##entry =       \
        hipdriver::describe<entry>(static_cast<decltype(&__VA_ARGS__)>(nullptr)); \
    }
