// Barriers, wave operations, fences and atomics, as calls into the emulator.
#pragma once

HIPDRIVER_INLINE int __syncthreads_count(int vote) { return hipdriver_barrier(vote != 0); }
HIPDRIVER_INLINE int __syncthreads_or(int vote) { return hipdriver_barrier(vote != 0) != 0; }
HIPDRIVER_INLINE int __syncthreads_and(int vote) { return hipdriver_barrier(vote == 0) == 0; }
HIPDRIVER_INLINE void __syncthreads() { hipdriver_barrier(0); }
HIPDRIVER_INLINE void __threadfence() { hipdriver_fence(hipdriver::GRID); }
HIPDRIVER_INLINE void __threadfence_block() { hipdriver_fence(hipdriver::BLOCK); }
HIPDRIVER_INLINE void __threadfence_system() { __threadfence(); }
HIPDRIVER_INLINE void __nanosleep(unsigned) { hipdriver_yield(); }
HIPDRIVER_INLINE unsigned __lane_id() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % warpSize; }

namespace hipdriver {

// A 32-bit mask cannot name half of a wave of 64, so it counts as no mask.
template <typename Mask> HIPDRIVER_INLINE uint64_t lanes(Mask mask) { return sizeof(Mask) * 8 < warpSize ? 0 : uint64_t(mask); }

// A lane whose source is outside its segment of `width` keeps its own value.
HIPDRIVER_INLINE int source(int lane, int source, int width) { return source < 0 || source / width != lane / width ? lane : source; }

template <typename T> HIPDRIVER_INLINE auto shuffle(uint64_t mask, T value, int from, int line) {
    static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, std::conditional_t<sizeof(T) == 4, uint32_t, std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;
    return bit_cast<T>(Bits(hipdriver_wave(mask, line, bit_cast<Bits>(value), from & (warpSize - 1))));
}

HIPDRIVER_INLINE uint64_t ballot(uint64_t mask, bool vote, int line) { return hipdriver_wave(mask, line, vote, BALLOT); }

}  // namespace hipdriver

// The caller's line tells the emulator which lanes of a divergent wave belong together.
#define HIPDRIVER_LINE int line = __builtin_LINE()
#define HIPDRIVER_SHUFFLE(name, from)                                                                            \
    template <typename Mask, typename T> HIPDRIVER_INLINE T name##_sync(Mask mask, T value, int by, int width = warpSize, HIPDRIVER_LINE) { \
        const int lane = __lane_id();                                                                            \
        return hipdriver::shuffle(hipdriver::lanes(mask), value, from, line);                                    \
    }                                                                                                            \
    template <typename T> HIPDRIVER_INLINE T name(T value, int by, int width = warpSize, HIPDRIVER_LINE) {       \
        return name##_sync(0, value, by, width, line);                                                           \
    }
HIPDRIVER_SHUFFLE(__shfl, (lane & -width) + (by & (width - 1)))
HIPDRIVER_SHUFFLE(__shfl_up, hipdriver::source(lane, lane - by, width))
HIPDRIVER_SHUFFLE(__shfl_down, hipdriver::source(lane, lane + by, width))
HIPDRIVER_SHUFFLE(__shfl_xor, (lane ^ by) >= (lane & -width) + width ? lane : lane ^ by)
#undef HIPDRIVER_SHUFFLE

template <typename Mask> HIPDRIVER_INLINE auto __ballot_sync(Mask mask, int vote, HIPDRIVER_LINE) {
    return std::conditional_t<warpSize == 64, uint64_t, uint32_t>(hipdriver::ballot(hipdriver::lanes(mask), vote, line));
}
template <typename Mask> HIPDRIVER_INLINE int __any_sync(Mask mask, int vote, HIPDRIVER_LINE) { return __ballot_sync(mask, vote, line) != 0; }
template <typename Mask> HIPDRIVER_INLINE int __all_sync(Mask mask, int vote, HIPDRIVER_LINE) { return __ballot_sync(mask, !vote, line) == 0; }
template <typename Mask = uint64_t> HIPDRIVER_INLINE void __syncwarp(Mask mask = ~0ull, HIPDRIVER_LINE) { __ballot_sync(mask, 0, line); }
HIPDRIVER_INLINE uint64_t __ballot(int vote, HIPDRIVER_LINE) { return __ballot_sync(0, vote, line); }
HIPDRIVER_INLINE int __any(int vote, HIPDRIVER_LINE) { return __any_sync(0, vote, line); }
HIPDRIVER_INLINE int __all(int vote, HIPDRIVER_LINE) { return __all_sync(0, vote, line); }
HIPDRIVER_INLINE auto __activemask(HIPDRIVER_LINE) { return __ballot_sync(0, 1, line); }

template <typename Mask, typename T> HIPDRIVER_INLINE auto __match_any_sync(Mask mask, T value, HIPDRIVER_LINE) {
    const auto present = __ballot_sync(mask, 1, line);
    decltype(+present) equal = 0;
    for (int lane = 0; lane < warpSize; ++lane)
        if (present >> lane & 1) equal |= decltype(equal)(__shfl_sync(mask, value, lane, warpSize, line) == value) << lane;
    return equal;
}

#define HIPDRIVER_REDUCE(name, combined)                                                                \
    template <typename Mask, typename T> HIPDRIVER_INLINE T name(Mask mask, T value, HIPDRIVER_LINE) {  \
        uint64_t left = __ballot_sync(mask, 1, line);                                                   \
        T result = __shfl_sync(mask, value, __builtin_ctzll(left), warpSize, line);                     \
        while (left &= left - 1) {                                                                      \
            const T other = __shfl_sync(mask, value, __builtin_ctzll(left), warpSize, line);            \
            result = combined;                                                                          \
        }                                                                                               \
        return result;                                                                                  \
    }
HIPDRIVER_REDUCE(__reduce_add_sync, result + other)
HIPDRIVER_REDUCE(__reduce_min_sync, min(result, other))
HIPDRIVER_REDUCE(__reduce_max_sync, max(result, other))
#undef HIPDRIVER_REDUCE
#undef HIPDRIVER_LINE

namespace hipdriver {

template <typename T> using WordFor = std::conditional_t<sizeof(T) == 8, uint64_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>>;

template <typename T> HIPDRIVER_INLINE bool have_same_bits(T one, T other) { return bit_cast<WordFor<T>>(one) == bit_cast<WordFor<T>>(other); }

// Replaces *address by change(*address), and returns the old value. The sanitizer hears of it once, as an atomic.
template <typename T, typename Change> __attribute__((no_sanitize("thread", "alignment"))) T exchange(T* address, Change change) {
    using Bits = WordFor<T>;
    Bits* word = reinterpret_cast<Bits*>(address);
    for (uint64_t seen = hipdriver_load(word, sizeof(T));;) {
        const T old = bit_cast<T>(Bits(seen));
        if (hipdriver_swap(word, sizeof(T), &seen, bit_cast<Bits>(T(change(old))))) return old;
    }
}

template <typename T, typename Change> HIPDRIVER_INLINE T atomic(T* address, Change change, Scope scope, bool compares = false) {
    hipdriver_atomic(address, sizeof(T), compares, scope);
    return exchange(address, change);
}

}  // namespace hipdriver

#define HIPDRIVER_SCOPES(form, name, result) form(name, GRID, result) form(name##_block, BLOCK, result) form(name##_system, GRID, result)
#define HIPDRIVER_UPDATE(name, scope, result)                                                   \
    template <typename T> HIPDRIVER_INLINE T name(T* address, hipdriver::Same<T> value) {       \
        return hipdriver::atomic(address, [value](T old) { return result; }, hipdriver::scope); \
    }
#define HIPDRIVER_SWAP(name, scope, result)                                                                            \
    template <typename T> HIPDRIVER_INLINE T name(T* address, hipdriver::Same<T> expected, hipdriver::Same<T> value) { \
        return hipdriver::atomic(address, [expected, value](T old) { return result; }, hipdriver::scope, true);        \
    }
#define HIPDRIVER_ATOMIC(name, result) HIPDRIVER_SCOPES(HIPDRIVER_UPDATE, name, result)
HIPDRIVER_ATOMIC(atomicAdd, old + value)
HIPDRIVER_ATOMIC(unsafeAtomicAdd, old + value)
HIPDRIVER_ATOMIC(safeAtomicAdd, old + value)
HIPDRIVER_ATOMIC(atomicSub, old - value)
HIPDRIVER_ATOMIC(atomicExch, value)
HIPDRIVER_ATOMIC(atomicMin, min(old, value))
HIPDRIVER_ATOMIC(atomicMax, max(old, value))
HIPDRIVER_ATOMIC(atomicAnd, old & value)
HIPDRIVER_ATOMIC(atomicOr, old | value)
HIPDRIVER_ATOMIC(atomicXor, old ^ value)
HIPDRIVER_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
HIPDRIVER_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
HIPDRIVER_SCOPES(HIPDRIVER_SWAP, atomicCAS, hipdriver::have_same_bits(old, expected) ? value : old)
#undef HIPDRIVER_ATOMIC
#undef HIPDRIVER_SWAP
#undef HIPDRIVER_UPDATE
#undef HIPDRIVER_SCOPES

// The compiler's own atomics, with which a block may wait for another, call no hook in an optimised build.
#define __atomic_load(...) (hipdriver_may_wait(), __atomic_load(__VA_ARGS__))
#define __atomic_load_n(...) (hipdriver_may_wait(), __atomic_load_n(__VA_ARGS__))
#define __atomic_exchange_n(...) (hipdriver_may_wait(), __atomic_exchange_n(__VA_ARGS__))
#define __atomic_fetch_add(...) (hipdriver_may_wait(), __atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_or(...) (hipdriver_may_wait(), __atomic_fetch_or(__VA_ARGS__))
#define __atomic_compare_exchange_n(...) (hipdriver_may_wait(), __atomic_compare_exchange_n(__VA_ARGS__))

// clang's scoped atomics. Any order but relaxed is taken as a fence.
#undef __HIP_MEMORY_SCOPE_WORKGROUP
#undef __HIP_MEMORY_SCOPE_AGENT
#undef __HIP_MEMORY_SCOPE_SYSTEM
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#define HIPDRIVER_FENCED(order, fence, operation) ((order) == __ATOMIC_RELAXED ? void() : fence(), operation)
#define HIPDRIVER_ORDERED(order, scope, name, ...)                                                                   \
    ((scope) < __HIP_MEMORY_SCOPE_AGENT ? HIPDRIVER_FENCED(order, __threadfence_block, name##_block(__VA_ARGS__))    \
                                        : HIPDRIVER_FENCED(order, __threadfence, name(__VA_ARGS__)))
#define __hip_atomic_fetch_add(address, value, order, scope) HIPDRIVER_ORDERED(order, scope, atomicAdd, address, value)
#define __hip_atomic_exchange(address, value, order, scope) HIPDRIVER_ORDERED(order, scope, atomicExch, address, value)
#define __hip_atomic_store(address, value, order, scope) void(__hip_atomic_exchange(address, value, order, scope))
#define __hip_atomic_load(address, order, scope) __hip_atomic_fetch_add(address, 0, order, scope)
