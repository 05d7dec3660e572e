// The namespaces of our stand-ins for PyTorch, and the exception that they throw.
#pragma once

#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <optional>
#include <sstream>

// PyTorch spreads its names over three namespaces, and most are in all of them. Here all are.
namespace c10 {}
namespace at { using namespace c10; }
namespace torch { using namespace at; }

namespace c10 {

using hipdriver::host::Place;
using std::nullopt, std::optional;

template <typename... Parts> std::string str(const Parts&... parts) {
    std::ostringstream text;
    (void)(text << ... << parts);
    return text.str();
}

struct Error : std::runtime_error {
    Error(Place at, const std::string& text) : std::runtime_error(str(at.file, ':', at.line, ": ", text)) {}
};

}  // namespace c10
