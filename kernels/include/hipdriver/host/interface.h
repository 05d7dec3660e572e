// What a launcher that is compiled for the host calls in the recorder. driver/devices/host/ answers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hipdriver::host {

// As a default argument, this is the line of the call.
struct Place {
    const char* file;
    int line;

    explicit Place(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

// An argument with the line of the call, for a function whose last parameters are a pack.
template <typename T> struct Placed {
    T value;
    Place at;

    Placed(T value, Place at = Place()) : value(value), at(at) {}
};

struct Bytes {
    const void* data = nullptr;
    size_t size = 0;

    Bytes() = default;
    Bytes(const void* data, size_t size) : data(data), size(size) {}
    Bytes(const std::string& text) : data(text.data()), size(text.size()) {}
};

using Numbers = std::vector<int64_t>;

// Sends a request, and returns the answer, which lasts until the next request. `Recording` has a method for each verb.
const int64_t* ask(const char* verb, Place at, const Numbers& numbers = {}, Bytes bytes = {});

// Ends the call with no verdict. `what` completes the sentence "the launcher ...".
[[noreturn]] void give_up(const char* what, Place at);

// Returns a type's name as C++ spells it.
std::string demangled(const char* name);

inline int64_t number_of(const volatile void* pointer) { return reinterpret_cast<int64_t>(pointer); }

// The driver makes up device addresses, and puts real ones in their place when it replays a launch. See addresses.py.
inline bool is_on_device(const void* pointer) { return uint64_t(number_of(pointer)) >> 48 == 0xD3A7; }

}  // namespace hipdriver::host

// The library that holds a launcher defines this.
extern "C" void hipdriver_call(const std::vector<std::string>& arguments);
