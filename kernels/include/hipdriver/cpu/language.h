// HIP's keywords, built-in variables and vector types, for the host's compiler.
#pragma once

#include "hipdriver/emulator/interface.h"

#define __global__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define HIPDRIVER_BOUND(...) hipdriver_bound(__VA_ARGS__);  // The driver puts it first in a kernel that has the above.
#define __align__(bytes) __attribute__((aligned(bytes)))
// A barrier is a function call here, and a restricted pointer would let the compiler keep memory in registers across it.
#define __restrict__
#define __restrict
// One block runs at a time on each host thread. The alignment keeps arrays far apart, so an overrun hits no neighbour.
#define __shared__ __attribute__((aligned(HIPDRIVER_SHARED_SPACING))) thread_local
// The standard form may not stand between other specifiers, as it does after __shared__.
#define alignas(...) __attribute__((aligned(hipdriver::alignment<__VA_ARGS__>())))
#ifndef __clang__
// The driver rewrites the usual forms to vector_size. Of any other, g++ would only warn, and make a scalar.
#define ext_vector_type(count) vector_size(hipdriver::ext_vector_type_needs_clang<count>())
#endif

namespace hipdriver {
template <size_t Bytes> constexpr size_t alignment() { return Bytes; }
template <typename T> constexpr size_t alignment() { return alignof(T); }
template <int Count> constexpr int ext_vector_type_needs_clang() {
    static_assert(Count < 0, "g++ has no ext_vector_type: use vector_size, or install clang++");
    return 4 * Count;
}
// The driver puts this in the place of a vector of __bf16, for a compiler that has no such type.
template <typename T, int BYTES> struct __align__(BYTES) ClassVector {
    T at[BYTES / sizeof(T)];
    HIPDRIVER_INLINE T& operator[](int i) { return at[i]; }
    HIPDRIVER_INLINE const T& operator[](int i) const { return at[i]; }
};
}  // namespace hipdriver

#include "hipdriver/cpu/vectors.h"

// The emulator changes these at every switch, but to any one GPU thread they are constants.
extern "C" const __thread uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = HIPDRIVER_WAVE;

extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
extern "C" void* memset(void*, int, size_t) noexcept;

#define assert(condition) ((condition) ? void() : hipdriver_abort("assert(" #condition ") failed"))
HIPDRIVER_INLINE void __trap() { hipdriver_abort("the kernel trapped"); }
HIPDRIVER_INLINE void abort() { hipdriver_abort("the kernel called abort()"); }

#ifndef __clang__
#define __builtin_assume(condition) void()
#define __builtin_nontemporal_load(address) (hipdriver_may_wait(), *(address))
#define __builtin_nontemporal_store(value, address) void(*(address) = (value))
#endif

namespace hipdriver {

// Each argument starts a new slot, and takes as many as it needs. It may want more alignment than a slot has.
template <typename... Done, typename Kernel> HIPDRIVER_INLINE void unpack(Kernel kernel, void (*)(), const Slot*, Done... done) { kernel(done...); }
template <typename... Done, typename Kernel, typename Next, typename... Rest>
HIPDRIVER_INLINE void unpack(Kernel kernel, void (*)(Next, Rest...), const Slot* slot, Done... done) {
    constexpr int SLOTS = (sizeof(Next) + sizeof(Slot) - 1) / sizeof(Slot);
    if constexpr (alignof(Next) <= alignof(Slot)) {
        unpack(kernel, static_cast<void (*)(Rest...)>(nullptr), slot + SLOTS, done..., *reinterpret_cast<const Next*>(slot));
    } else {
        Slot copy[SLOTS] __attribute__((aligned(alignof(Next))));
        for (int at = 0; at < SLOTS; ++at) copy[at] = slot[at];
        unpack(kernel, static_cast<void (*)(Rest...)>(nullptr), slot + SLOTS, done..., *reinterpret_cast<const Next*>(copy));
    }
}

}  // namespace hipdriver

#define HIPDRIVER_ENTRY(entry, ...)                                                                               \
    extern "C" __attribute__((visibility("default"))) void hipdriver_entry_##entry(const hipdriver::Slot* slots) { \
        hipdriver::unpack(&__VA_ARGS__, &__VA_ARGS__, slots);                                                     \
    }

extern "C" __attribute__((visibility("default"))) void* hipdriver_indices() { return const_cast<uint3*>(&threadIdx); }
