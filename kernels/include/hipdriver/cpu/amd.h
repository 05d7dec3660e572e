// AMD's built-in functions, for the host's compiler. The driver asks for these only if the kernel's text may use one.
//
// Each function is a template, which yields to a kernel file's own version. One that is not declared here makes the
// kernel fail to compile, and the driver then reports it as not checked.
#pragma once

// The caller's line tells the emulator which lanes of a divergent wave belong together.
#define HIPDRIVER_LINE int line = __builtin_LINE()
#define HIPDRIVER_BUILTIN template <int = 0> HIPDRIVER_INLINE

namespace hipdriver::amd {

template <typename T, int COUNT> struct VectorOf { typedef T type __attribute__((vector_size(COUNT * sizeof(T)))); };
template <typename T> struct VectorOf<T, 1> { typedef T type; };
template <typename T, int COUNT> using Vector = typename VectorOf<T, COUNT>::type;

// A condition that a template's static_assert checks only when that template is used.
template <bool CONDITION, typename> constexpr bool WHEN_USED = CONDITION;

// What a register holds if nothing has been written to it. It is a NaN as a float, and in each half.
constexpr uint32_t UNSET = 0x7fedffad;

template <typename T>
using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, std::conditional_t<sizeof(T) == 4, uint32_t, std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;
template <typename T> HIPDRIVER_INLINE uint64_t to_bits(T value) { return bit_cast<Bits<T>>(value); }
template <typename T> HIPDRIVER_INLINE T from_bits(uint64_t bits) { return bit_cast<T>(Bits<T>(bits)); }
template <typename T> HIPDRIVER_INLINE void assign(T& variable, uint64_t bits) { variable = from_bits<T>(bits); }

}  // namespace hipdriver::amd

#include "hipdriver/cpu/amd/arithmetic.h"
#include "hipdriver/cpu/amd/buffers.h"
#include "hipdriver/cpu/amd/lanes.h"
#include "hipdriver/cpu/amd/matrix.h"
#include "hipdriver/cpu/amd/waiting.h"

#undef HIPDRIVER_BUILTIN
#undef HIPDRIVER_LINE
