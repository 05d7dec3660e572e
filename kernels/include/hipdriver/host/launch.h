// Launching a kernel, in a launcher that is compiled for the host.
//
// The driver writes `kernel<<<grid, block>>>(x)` as `(configure(grid, block), kernel(x))`, and gives each kernel a body
// that only calls `launched`. So the compiler itself chooses among templates and overloads, and converts the arguments.
#pragma once

#include "hipdriver/host/interface.h"

namespace hipdriver::host {

enum Error {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONFIGURATION = 9, INVALID_DEVICE = 101, NOT_READY = 600,
    LAUNCH_FAILURE = 719, NOT_SUPPORTED = 801, UNKNOWN = 999
};

// The driver knows a stream or an event by the number that stands in the place of its address.
typedef struct OpaqueStream* Stream;
typedef struct OpaqueEvent* Event;

struct Configuration {
    dim3 grid, block;
    size_t shared;
    Stream stream;
    Place at;
    void** arguments = nullptr;  // If they are given in this form, the kernel's own parameters hold nothing.
    bool only_identifies = false;
};

struct Identity {
    int64_t kernel;
    int64_t bound;  // From __launch_bounds__, or 0.
};

// A stack, since the expression for an argument may launch a kernel too.
inline std::vector<Configuration> configurations;
inline Identity last_identity;
inline Error last_launch_error;

inline void configure(dim3 grid, dim3 block, size_t shared = 0, Stream stream = nullptr, Place at = Place()) {
    configurations.push_back({grid, block, shared, stream, at});
}

// The two letters of describe.h, as one number.
template <typename T> constexpr int64_t kind_of() {
    return (std::is_pointer_v<T> ? '*' : ' ') << 8 | letter<std::remove_cv_t<std::remove_pointer_t<T>>>();
}

// `Tag` is a type that is local to one instance of a kernel, so its name spells that instance. Each instance that the
// launcher could launch is announced as the library loads.
template <typename Tag, typename... Parameters>
inline const int64_t kernel_number = *ask("kernel", Place(), {kind_of<Parameters>()...}, demangled(typeid(Tag*).name()));

template <typename Tag, typename... Parameters> void launched(int64_t bound, const Parameters&... values) {
    if (configurations.empty()) throw std::logic_error("a kernel is called without <<<...>>>");
    const Configuration given = configurations.back();
    configurations.pop_back();
    last_identity = {kernel_number<Tag, Parameters...>, bound};
    if (given.only_identifies) return;

    std::string bytes;
    void** next = given.arguments;
    (bytes.append(static_cast<const char*>(next ? *next++ : static_cast<const void*>(__builtin_addressof(values))), sizeof values), ...);
    const Numbers numbers{last_identity.kernel, bound, int64_t(given.shared), number_of(given.stream),
                          given.grid.x, given.grid.y, given.grid.z, given.block.x, given.block.y, given.block.z, int64_t(sizeof values)...};
    last_launch_error = Error(*ask("launch", given.at, numbers, bytes));
}

// A kernel's address, which the runtime's functions take with or without its type.
struct Kernel {
    void (*function)();

    Kernel(const void* address) : function(reinterpret_cast<void (*)()>(const_cast<void*>(address))) {}
    template <typename... Parameters> Kernel(void (*typed)(Parameters...)) : function(reinterpret_cast<void (*)()>(typed)) {}

    Identity identity() const {
        configurations.push_back({{}, {}, 0, nullptr, Place(), nullptr, true});
        function();
        return last_identity;
    }
};

// A variable on the device. The host has one of the same name, by whose address a launcher names it.
struct Symbol {
    static inline std::vector<std::pair<const volatile void*, void*>> addresses;

    Symbol(int number, const volatile void* on_host, size_t size) {
        addresses.emplace_back(on_host, reinterpret_cast<void*>(*ask("symbol", Place(), {number, int64_t(size)})));
    }

    // Returns the device address of a variable that is given by its name or by its address.
    template <typename T> static char* find(const T& symbol, Place at) {
        for (const auto& [on_host, on_device] : addresses) {
            if (on_host == &symbol) return static_cast<char*>(on_device);
            if constexpr (std::is_pointer_v<T>)
                if (on_host == symbol) return static_cast<char*>(on_device);
        }
        give_up("names a symbol that is no variable of the device", at);
    }
};

// Tells the driver the name of a type that the vendors' compilers define in another way.
template <typename T> int spell(const std::string& name) {
    return *ask("spelling", Place(), {}, name + ' ' + demangled(typeid(T).name()));
}

}  // namespace hipdriver::host

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define HIPDRIVER_LAUNCH(kernel, grid, block, shared, stream, ...) (hipdriver::host::configure(grid, block, shared, stream), kernel(__VA_ARGS__))
#define hipLaunchKernelGGL(kernel, ...) HIPDRIVER_LAUNCH((kernel), __VA_ARGS__)
