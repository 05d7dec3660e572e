// Addresses, loads, stores and atomics.
//
// A shared address is an offset, as on a GPU. Every other address is the host's own, and so is generic too.
#pragma once

#include "thread.h"

namespace ptx {

inline bool is_shared(const Thread& thread, u64 generic) { return generic - u64(thread.shared) < SHARED_SPAN; }

inline bool is_local(const Thread& thread, u64 address, u32 size = 1) {
    for (const Frame* frame = thread.frame; frame; frame = frame->caller)
        if (size <= frame->size && address - u64(frame->bytes) <= frame->size - size) return true;
    return false;
}

inline bool lies_in(Modifier space, const Thread& thread, u64 generic) {
    if (space == SHARED) return is_shared(thread, generic);
    if (space == LOCAL) return is_local(thread, generic);
    return !is_shared(thread, generic) && !is_local(thread, generic);
}

template <typename T> T in_own_block(T address, u32 block) {
    if (block) hipdriver_unemulated("the shared memory of another block of a cluster");
    return address;
}

// Returns where an access lies on the host. It refuses those that could damage the emulator, or that a GPU would.
template <Modifier SPACE> __attribute__((always_inline)) inline char* locate(const Thread& thread, u64 address, u32 size, bool writes, u32 alignment = 0) {
    char* place = SPACE == SHARED ? thread.shared + u32(address) : reinterpret_cast<char*>(address);
    if (SPACE == SHARED && (u32(address) < sizeof shared_memory.indices || u64(u32(address)) + size > SHARED_SPAN))
        hipdriver_report("outside_shared", place, size, writes);
    if (SPACE == LOCAL && !is_local(thread, address, size)) hipdriver_report("local", place, size, writes);
    if (!alignment) alignment = size;
    if (SPACE != PARAM && u64(place) % alignment) hipdriver_report("misaligned", place, alignment, writes);
    return place;
}

__attribute__((always_inline)) inline void announce(const Thread& thread, const void* place, u32 size, bool writes) {
    if (thread.host.is_watched) hipdriver_access(place, size, writes, false);
}

inline hipdriver::Scope reach(Modifier scope) { return scope == CTA || scope == CLUSTER ? hipdriver::BLOCK : hipdriver::GRID; }

inline void release(Modifier order, Modifier scope) {
    if (order == RELEASE || order == ACQ_REL) hipdriver_fence(reach(scope));
}

template <typename T, int N, Modifier SPACE, Modifier ORDER> __attribute__((always_inline)) inline Vector<T, N> load(const Thread& thread, u64 address) {
    Vector<T, N> values;
    const char* place = locate<SPACE>(thread, address, sizeof values, false);
    if (ORDER == VOLATILE) hipdriver_access(place, sizeof values, false, true);
    else if (ORDER != NONE) hipdriver_poll(place, sizeof values);
    else if (SPACE != PARAM && SPACE != LOCAL) announce(thread, place, sizeof values, false);
    __builtin_memcpy(&values, place, sizeof values);
    return values;
}

template <Modifier SPACE, Modifier ORDER, typename Values> __attribute__((always_inline)) inline void store(const Thread& thread, u64 address, Values values, Modifier scope) {
    char* place = locate<SPACE>(thread, address, sizeof values, true);
    release(ORDER, scope);
    if (ORDER == VOLATILE) hipdriver_access(place, sizeof values, true, true);
    else if (ORDER != NONE) hipdriver_atomic(place, sizeof values, false, reach(scope));
    else if (SPACE != PARAM && SPACE != LOCAL) announce(thread, place, sizeof values, true);
    __builtin_memcpy(place, &values, sizeof values);
}

// Replaces the value by change(value), and returns the old one.
template <typename T, typename Change> T exchange(char* place, Modifier scope, bool compares, Change change) {
    hipdriver_atomic(place, sizeof(T), compares, reach(scope));
    for (u64 seen = hipdriver_load(place, sizeof(T));;) {
        const T old = from_bits<T>(seen);
        if (hipdriver_swap(place, sizeof(T), &seen, bits_of(T(change(old))))) return old;
    }
}

template <Modifier OPERATION, bool FTZ = false, typename T> T combined(T old, T value) {
    if constexpr (OPERATION == EXCH) return value;
    else if constexpr (OPERATION == ADD) return elementwise<RN, FTZ, false, false>([](auto p, auto q) { return p + q; }, old, value);
    else if constexpr (!IS_INTEGER<T>) return elementwise<RN, false, false, false>([](auto p, auto q) { return extreme(OPERATION, p, q, false); }, old, value);
    else if (OPERATION == MIN) return least(old, value);
    else if (OPERATION == MAX) return most(old, value);
    else if (OPERATION == INC) return old >= value ? 0 : old + 1;
    else if (OPERATION == DEC) return old == 0 || old > value ? value : old - 1;
    else return OPERATION == AND ? old & value : OPERATION == OR ? old | value : old ^ value;
}

// In global memory, sums of f32 flush subnormal numbers.
template <Modifier OPERATION, typename T> T update(const Thread& thread, char* place, T value, Modifier scope) {
    if (IS<T, f32> && !is_shared(thread, u64(place)))
        return exchange<T>(place, scope, false, [value](T old) { return combined<OPERATION, IS<T, f32>>(old, value); });
    return exchange<T>(place, scope, false, [value](T old) { return combined<OPERATION>(old, value); });
}

template <Modifier OPERATION, Modifier SPACE, typename T, int N> Vector<T, N> atomic(const Thread& thread, u64 address, Vector<T, N> values, Modifier order, Modifier scope) {
    char* place = locate<SPACE>(thread, address, sizeof values, true);
    release(order, scope);
    for (int at = 0; at < N; ++at) values[at] = update<OPERATION>(thread, place + at * sizeof(T), values[at], scope);
    return values;
}

template <Modifier SPACE, typename T> T compare_and_swap(const Thread& thread, u64 address, T expected, T value, Modifier order, Modifier scope) {
    char* place = locate<SPACE>(thread, address, sizeof(T), true);
    release(order, scope);
    return exchange<T>(place, scope, true, [=](T old) { return old == expected ? value : old; });
}

}  // namespace ptx
