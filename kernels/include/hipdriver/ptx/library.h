// The functions that CUDA's driver supplies to a kernel. Each argument arrives as the address of its parameter.
#pragma once

#include "thread.h"

extern "C" int printf(const char*, ...);
extern "C" int snprintf(char*, unsigned long, const char*, ...);

namespace ptx {

template <typename T> T& parameter(u64 address) { return *reinterpret_cast<T*>(address); }

// The values lie one after another, each at a multiple of its size.
inline int print(const char* format, u64 values) {
    int count = 0;
    const auto next = [&](auto kind) {
        values += -values % sizeof kind + sizeof kind, ++count;
        return parameter<decltype(kind)>(values - sizeof kind);
    };
    while (*format) {
        char part[64] = {};
        const u64 flags = *format == '%' ? __builtin_strspn(format + 1, "-+ #0123456789.hlzjt") + 1 : 0;
        if (flags == 0 || flags + 2 > sizeof part || !format[flags] || !__builtin_strchr("diouxXcspaAeEfFgG", format[flags])) {
            printf("%c", *format);
            format += flags && format[flags] == '%' ? flags + 1 : 1;
            continue;
        }
        __builtin_memcpy(part, format, flags + 1);
        if (__builtin_strchr("aAeEfFgG", part[flags])) printf(part, next(f64()));
        else if (__builtin_strpbrk(part, "lzjtsp")) printf(part, next(u64()));
        else printf(part, next(u32()));
        format += flags + 1;
    }
    return count;
}

[[noreturn]] inline void fail_assertion(const char* condition) {
    char text[240];
    snprintf(text, sizeof text, "assert(%s) failed", condition);
    hipdriver_abort(text);
}

}  // namespace ptx
