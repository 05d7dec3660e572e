// Everything that a kernel's library calls: interface.h, and the hooks that -fsanitize compiles in.
#pragma once

#include "amd_matrix.h"
#include "interleaving.h"
#include "repetition.h"
#include "sanitizer.h"

#define CALLER (reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - 1)
#define SITE (launch.is_ptx ? scheduler->last_pc : CALLER)

namespace emulator {

using hipdriver::GRID, hipdriver::Scope;

// A library's initialisers call the hooks too, while no GPU thread runs.
inline bool is_tracing() { return __builtin_expect(launch.trace != UNTRACED, 0) && scheduler->busy; }

__attribute__((noinline)) inline void trace_comparison(uintptr_t pc, uint64_t left, uint64_t right) {
    if (is_tracing()) scheduler->repetition->comparison(pc, left, right);
}

template <typename T> uint64_t bits_of(T value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
}

inline __attribute__((always_inline)) void check(const volatile void* pointer, size_t size, Kind kind, uintptr_t pc, Scope scope) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    scheduler->last_pc = pc;
    ++scheduler->accesses;
    if (launch.mode == SANITIZE && sanitizer.watches(address) && size) sanitizer.access(address, size, kind, pc, scope);
}

// Out of line, to keep the hooks small for launches that are not traced.
__attribute__((noinline)) inline void trace_and_check(const volatile void* pointer, size_t size, Kind kind, uintptr_t pc, Scope scope) {
    if (is_tracing()) scheduler->repetition->access(pc, pointer, size);
    check(pointer, size, kind, pc, scope);
}

inline __attribute__((always_inline)) void observe(const volatile void* pointer, size_t size, Kind kind, uintptr_t pc, Scope scope = GRID) {
    if (__builtin_expect(launch.trace != UNTRACED, 0)) trace_and_check(pointer, size, kind, pc, scope);
    else check(pointer, size, kind, pc, scope);
}

__attribute__((noinline)) inline void observe_atomic(const volatile void* pointer, size_t size, Kind kind, uintptr_t pc, Scope scope = GRID) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    if (launch.order) kind >= ATOMIC ? interleaving.before_atomic(pointer) : interleaving.before_poll(pointer);
    if (is_tracing()) scheduler->repetition->poll(pc, pointer, size);
    if (kind >= ATOMIC) scheduler->note_atomic(pointer);
    if (launch.mode != SANITIZE) return;
    if (address % size) sanitizer.check_alignment(address, size, pc);
    sanitizer.ordering.acquire(address);
    observe(pointer, size, kind, pc, scope);
    if (kind >= ATOMIC) sanitizer.ordering.release(address);
}

__attribute__((noinline)) inline void observe_volatile(void* pointer, size_t size, Kind kind, uintptr_t pc) {
    scheduler->last_pc = pc;
    if (uintptr_t(scheduler->current->stack - static_cast<char*>(pointer)) < STACK_SIZE) {
        if (is_tracing()) scheduler->repetition->access(pc, pointer, size);
        return;
    }
    scheduler->volatile_step(pc);
    // After a fence, a volatile store raises a flag, as an atomic would.
    const bool raises_flag = kind == VOLATILE_WRITE && launch.mode == SANITIZE && sanitizer.ordering.block_has_fenced();
    if (kind == VOLATILE_READ || raises_flag) observe_atomic(pointer, size, raises_flag ? ATOMIC : kind, pc);
    else observe(pointer, size, kind, pc);
}

[[noreturn]] inline void accuse_with(const char* event, uintptr_t pc, const char* key, long value) {
    char more[64];
    snprintf(more, sizeof more, R"(, "%s": %ld)", key, value);
    accuse(event, pc, more);
}

inline __attribute__((always_inline)) int wait_at_barrier(int vote, uintptr_t pc) {
    scheduler->last_pc = pc;
    if (launch.mode == SANITIZE) {  // An optimiser may copy one barrier into both arms of a branch.
        uintptr_t& awaited = scheduler->wave().barrier_pc;
        if (awaited && awaited != pc) accuse_with("divergence", pc, "other_pc", awaited - launch.library);
        awaited = pc;
    }
    return scheduler->barrier(vote);
}

// A loop that compares floats never sees its swap succeed on a NaN. That is no proof, but the search for a hang can begin.
inline void watch_for_nan_spin(const volatile void* address, int size) {
    constexpr unsigned SUSPICIOUS_REPEATS = 4096;
    if (scheduler->current->repeats < SUSPICIOUS_REPEATS) return;
    // The top 16 bits of a NaN of any type are a NaN in f16. A word may also hold two 16-bit numbers.
    const auto halves = static_cast<const volatile uint16_t*>(address);
    const auto is_nan = [](uint16_t half) { return (half & 0x7fff) > 0x7c00; };
    if (is_nan(halves[size / 2 - 1]) || (size == 4 && is_nan(halves[0])))
        __atomic_store_n(&scheduler->nan_spin, scheduler->threads_finished + 1, __ATOMIC_RELAXED);
}

template <typename T> bool swap(void* address, unsigned long long* seen, unsigned long long next) {
    T expected = *seen;
    const bool swapped = __atomic_compare_exchange_n(static_cast<T*>(address), &expected, T(next), false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    *seen = expected;
    return swapped;
}

}  // namespace emulator

#pragma GCC visibility push(default)
extern "C" {

using namespace emulator;

int hipdriver_barrier(int vote) {
    if (launch.mode == SANITIZE) scheduler->wave().at_full_barrier = true;
    return wait_at_barrier(vote, SITE);
}

void hipdriver_bare_barrier() {
    scheduler->met_bare_barrier = true;
    wait_at_barrier(0, CALLER);
}

void hipdriver_finish_writes() { scheduler->wave().written_time = scheduler->wave().sync_time; }

unsigned long long hipdriver_wave(unsigned long long mask, int line, unsigned long long value, int source) {
    const uintptr_t pc = scheduler->last_pc = SITE;
    if (launch.wave == 32 && mask && !(mask & scheduler->own_lane())) accuse("mask", pc);
    value = scheduler->wave_operation(mask, line, value, source);
    const bool is_undefined = launch.wave == 32 && scheduler->current->source_is_absent;
    if (is_undefined && launch.mode == SANITIZE && !sanitizer.absent_lane_pc) sanitizer.absent_lane_pc = pc - launch.library;
    return value;
}

hipdriver::Presence hipdriver_fetch_lane(int line, unsigned long long* value, int source) {
    scheduler->last_pc = CALLER;
    *value = scheduler->wave_operation(0, line, *value, source);
    if (!scheduler->current->source_is_absent) return hipdriver::PRESENT;
    *value = 0;
    return scheduler->wave().live >> source & 1 ? hipdriver::ELSEWHERE : hipdriver::GONE;
}

// The first lane to go on does the whole wave's work, while the others' operands are still in place.
void hipdriver_amd_matrix(int line, hipdriver::amd::MatrixCall* call) {
    scheduler->last_pc = CALLER;
    scheduler->current->operands = call;
    const uint64_t present = scheduler->wave_operation(0, line, 1, hipdriver::MATRIX);
    scheduler->accesses += call->size * call->size * call->depth * call->blocks / 1024;
    if (call->is_done) return;
    const Fiber* fibers = scheduler->current - scheduler->current->rank % launch.wave;
    hipdriver::amd::MatrixCall* calls[64] = {};
    FOR_LANES(lane, present) calls[lane] = static_cast<hipdriver::amd::MatrixCall*>(fibers[lane].operands);
    amd::multiply(*call, calls);
}

void hipdriver_unemulated(const char* what) {
    char more[200];
    snprintf(more, sizeof more, R"(, "text": "%s")", what);
    accuse("unemulated", SITE, more);
}

void hipdriver_fence(Scope scope) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (launch.mode == SANITIZE) sanitizer.ordering.fence(scope);
    hipdriver_may_wait();
}

void hipdriver_may_wait() {
    if (launch.order && scheduler->busy) interleaving.before_poll(nullptr);
}

void hipdriver_yield() {
    hipdriver_may_wait();
    scheduler->yield();
}

void hipdriver_atomic(const volatile void* address, int size, bool compares, Scope scope) {
    observe_atomic(address, size, compares ? COMPARE_AND_SWAP : ATOMIC, scheduler->last_pc = SITE, scope);
    if (compares) watch_for_nan_spin(address, size);
    if (!compares || launch.mode != SANITIZE) return;
    const auto word = reinterpret_cast<uintptr_t>(address);
    if (scheduler->current->repeats == 0) {  // The block's other threads go first once, so that it can fail.
        scheduler->yield();
        sanitizer.ordering.acquire(word);
    }
    sanitizer.contention.before_swap(word, size, sanitizer.ordering);
}

unsigned long long hipdriver_load(void* address, int size) {
    return size == 8 ? *static_cast<volatile uint64_t*>(address) : size == 4 ? *static_cast<volatile uint32_t*>(address) : *static_cast<volatile uint16_t*>(address);
}

bool hipdriver_swap(void* address, int size, unsigned long long* seen, unsigned long long next) {
    return (size == 8 ? swap<uint64_t> : size == 4 ? swap<uint32_t> : swap<uint16_t>)(address, seen, next);
}

void hipdriver_bound(unsigned threads) {
    if (scheduler->threads > threads) accuse_with("bound", CALLER, "threads", threads);
}

void hipdriver_abort(const char* why) {
    char more[256];
    int length = snprintf(more, sizeof more, R"(, "text": ")");
    for (; *why && length < 240; ++why) more[length++] = *why == '"' || *why == '\\' || *why < ' ' ? '\'' : *why;
    more[length] = '"', more[length + 1] = 0;
    accuse("abort", SITE, more);
}

#define ACCESS_HOOKS(size, unaligned)                                                                               \
    void __tsan_##unaligned##read##size(void* address) { observe(address, size, READ, CALLER); }                    \
    void __tsan_##unaligned##write##size(void* address) { observe(address, size, WRITE, CALLER); }                  \
    void __tsan_##unaligned##volatile_read##size(void* address) { observe_volatile(address, size, VOLATILE_READ, CALLER); } \
    void __tsan_##unaligned##volatile_write##size(void* address) { observe_volatile(address, size, VOLATILE_WRITE, CALLER); }
#define HOOKS(size) ACCESS_HOOKS(size, ) ACCESS_HOOKS(size, unaligned_)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)

// For kernels that use the compiler's own __atomic functions.
#define ATOMIC_HOOK(bits, T, name, kind, parameters, operation)                        \
    T __tsan_atomic##bits##_##name parameters {                                        \
        if (order != __ATOMIC_RELAXED) hipdriver_fence(GRID);                          \
        observe_atomic(address, bits / 8, kind, CALLER);                               \
        return operation;                                                              \
    }
#define ATOMIC_HOOKS(bits, T)                                                                                              \
    ATOMIC_HOOK(bits, T, load, ATOMIC, (T* address, int order), __atomic_load_n(address, __ATOMIC_SEQ_CST))                \
    ATOMIC_HOOK(bits, T, store, ATOMIC, (T* address, T value, int order), __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST)) \
    ATOMIC_HOOK(bits, T, exchange, ATOMIC, (T* address, T value, int order), __atomic_exchange_n(address, value, __ATOMIC_SEQ_CST)) \
    ATOMIC_HOOK(bits, T, fetch_add, ATOMIC, (T* address, T value, int order), __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST))
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)

void __tsan_atomic_thread_fence(int) { hipdriver_fence(GRID); }
void __tsan_read_range(void* address, size_t size) { observe(address, size, READ, CALLER); }
void __tsan_write_range(void* address, size_t size) { observe(address, size, WRITE, CALLER); }
void __tsan_init() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}

// Only a traced build calls these.
void __tsan_func_entry(void* caller) {
    if (is_tracing()) scheduler->repetition->enter(reinterpret_cast<uintptr_t>(caller));
}
void __tsan_func_exit() {
    if (is_tracing()) scheduler->repetition->leave();
}

// Every instrumented build calls these.
void __sanitizer_cov_trace_pc() {
    if (coverage.is_wanted()) return coverage.reach(CALLER);
    if (is_tracing()) scheduler->repetition->basic_block(CALLER, static_cast<const char*>(__builtin_dwarf_cfa()));
}
void __sanitizer_cov_trace_switch(uint64_t value, uint64_t* cases) {
    if (coverage.is_wanted()) coverage.comparisons.cases(CALLER - launch.library, value, cases);
    else if (launch.trace) trace_comparison(CALLER, value, 0);
}
#define COMPARISON_HOOK(name, T, kind, Value)                                                                      \
    void __sanitizer_cov_trace_##name(T left, T right) {                                                           \
        if (coverage.is_wanted()) coverage.comparisons.kind(CALLER - launch.library, Value(left), Value(right));   \
        else if (launch.trace) trace_comparison(CALLER, bits_of(left), bits_of(right));                            \
    }
HIPDRIVER_COMPARISON_HOOKS(COMPARISON_HOOK)

void* __wrap_memcpy(void* to, const void* from, size_t size) {
    observe(from, size, READ, CALLER);
    observe(to, size, WRITE, CALLER);
    return memmove(to, from, size);
}
void* __wrap_memset(void* to, int value, size_t size) {
    observe(to, size, WRITE, CALLER);
    return memset(to, value, size);
}
void* __tsan_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memcpy")));
void* __tsan_memmove(void*, const void*, size_t) __attribute__((alias("__wrap_memcpy")));
void* __tsan_memset(void*, int, size_t) __attribute__((alias("__wrap_memset")));

struct TypeMismatch {
    const char* file;
    unsigned line, column;
    const void* type;
    unsigned char log_alignment;
};
void __ubsan_handle_type_mismatch_v1(const TypeMismatch* data, uintptr_t address) {
    if (launch.mode == SANITIZE) sanitizer.check_alignment(address, size_t(1) << data->log_alignment, CALLER);
}

}
#pragma GCC visibility pop
