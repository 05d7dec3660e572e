// One GPU thread of a translated program: its registers, its operands, and calls.
//
// The program is an array of words. An instruction is the number of a case in `run`, which the translator writes, and
// then its operands. Registers, constants and addresses all lie in slots of 64 bits, so an operand is a slot's number.
#pragma once

#include "floats.h"
#include "hipdriver/emulator/ptx_interface.h"

namespace ptx {

using Word = u32;

constexpr u64 INSTRUCTIONS_PER_ACCESS = 16;  // That many take about as long as the sanitizer does for one.
constexpr u64 CLOCK_STEP = 1000;             // Time passes only when a thread looks at a clock.

// What a slot's first value counts from. driver/devices/cpu/ptx/routine.py uses these names.
enum Origin {
    ZERO, FRAME, ARGUMENTS,
    TID_X, TID_Y, TID_Z, CTAID_X, CTAID_Y, CTAID_Z, NTID_X, NTID_Y, NTID_Z, NCTAID_X, NCTAID_Y, NCTAID_Z,
    LANEID, WARPID, LANEMASK_EQ, LANEMASK_LT, LANEMASK_LE, LANEMASK_GT, LANEMASK_GE, DYNAMIC_SMEM_SIZE,
    ORIGINS
};

struct Preset { Origin origin; u64 offset; };
struct Parameter { u32 offset, size; };

struct Function {
    u32 start, slots, frame_bytes;
    bool has_own_lines;            // If it is a library's, reports name the line that called it.
    u32 preset_count;
    const Preset* presets;         // Of the first slots.
    const Parameter* parameters;   // Within the frame: the results, and then the arguments.
};

// A call's local memory and parameters.
struct Frame {
    char* bytes;
    u32 size;
    const Frame* caller;
};

struct Thread {
    hipdriver::Host host;
    u64 origins[ORIGINS];
    char* shared;  // Where shared address 0 lies.
    const Frame* frame;
    u32 rank;
    u64 clock;
    bool carry, has_exited;
    u32 product_groups, finished_product_groups;  // Of wgmma.

    u32 lane() const { return rank % 32; }
};

// The translator defines these.
extern const Function FUNCTIONS[];
void run(Thread& thread, const Function& function, u64* slots);

struct alignas(4096) SharedMemory {
    u32 indices[12];  // The emulator's, which counts shared addresses from here.
    char rest[SHARED_SPAN - sizeof indices];
};
static thread_local SharedMemory shared_memory;

// Operands

// wgmma marks the sums that it is still working on with this and its group, in the upper half of their slots.
constexpr u32 UNFINISHED = 0x40000000;

template <typename T> __attribute__((always_inline)) inline T get(const Thread& thread, u64 slot) {
    if constexpr (HAS_WGMMA && (IS<T, f32> || IS<T, f16x2>))
        if (slot >> 62 == 1 && (slot >> 32) - UNFINISHED >= thread.finished_product_groups) hipdriver_report("unfinished", nullptr, 0, false);
    if constexpr (IS<T, pred>) return slot != 0;
    else return from_bits<T>(slot);
}

// An integer fills its slot, since a load or a conversion may write a register that is wider than its type.
template <typename T> __attribute__((always_inline)) inline u64 slot_for(T value) {
    if constexpr (IS_INTEGER<T> || IS<T, pred>) return value;
    else return bits_of(value);
}

template <typename T, int N> __attribute__((always_inline)) inline Vector<T, N> gather(const Thread& thread, const u64* slots, const Word* words) {
    Vector<T, N> values;
    for (int at = 0; at < N; ++at) values[at] = get<T>(thread, slots[words[at]]);
    return values;
}

template <typename T, int N, int GIVEN> __attribute__((always_inline)) inline void scatter(u64* slots, const Word* words, const Vector<T, GIVEN>& values) {
    static_assert(N <= GIVEN, "the instruction has fewer results");
    for (int at = 0; at < N; ++at) slots[words[at]] = slot_for(values[at]);
}

// Registers that an instruction changes in place.
template <int N> struct Registers {
    u64* slots;
    const Word* words;

    u64& operator[](int index) const { return slots[words[index]]; }
};

// Shows a comparison or a jump to the search for an endless loop.
template <typename T> void trace(const Thread& thread, T p, T q) {
    if (__builtin_expect(thread.host.is_traced, 0)) hipdriver_compared(bits_of(p), bits_of(q));
}

// These show an instruction that runs, and a comparison, to emulator/coverage.h.
__attribute__((always_inline)) inline void cover(const bool* is_covered, const Word* words) {
    if (__builtin_expect(is_covered && !is_covered[u64(words)], 0)) hipdriver_cover_instruction(words);
}

template <typename T> void cover(const Thread& thread, T p, T q) {
    if (__builtin_expect(!thread.host.is_covered, 1)) return;
    if constexpr (IS_INTEGER<T>) hipdriver_cover_integers(Signed<BITS<T>>(p), Signed<BITS<T>>(q));
    else if constexpr (IS<T, f32> || IS<T, f64>) hipdriver_cover_reals(p, q);
}

template <typename T> void compared(const Thread& thread, T p, T q) { trace(thread, p, q), cover(thread, p, q); }

// Calls

// Registers and local memory start as NaNs, or as -1.
__attribute__((noinline)) inline void enter(Thread& thread, const Function& function, const u64* results, int result_count, const u64* arguments, int argument_count) {
    const u64 slot_bytes = 8 * function.slots;
    char* room = static_cast<char*>(__builtin_alloca_with_align(function.frame_bytes + slot_bytes, 8 * 128));
    __builtin_memset(room, 0xff, function.frame_bytes + slot_bytes);
    u64* slots = reinterpret_cast<u64*>(room + function.frame_bytes);
    const Frame frame{room, function.frame_bytes, thread.frame};
    thread.frame = &frame, thread.origins[FRAME] = u64(room);
    for (u32 at = 0; at < function.preset_count; ++at) slots[at] = thread.origins[function.presets[at].origin] + function.presets[at].offset;

    const Parameter* parameters = function.parameters;
    for (int at = 0; at < argument_count; ++at)
        __builtin_memcpy(room + parameters[result_count + at].offset, reinterpret_cast<void*>(arguments[at]), parameters[result_count + at].size);
    run(thread, function, slots);
    for (int at = 0; at < result_count; ++at) __builtin_memcpy(reinterpret_cast<void*>(results[at]), room + parameters[at].offset, parameters[at].size);
    thread.frame = frame.caller;
}

// A function's address is its number, from 1.
template <int RESULTS, int ARGUMENTS> void call(Thread& thread, const Vector<u64, RESULTS>& results, u64 address, const Vector<u64, ARGUMENTS>& arguments) {
    if (address - 1 >= FUNCTION_COUNT) hipdriver_abort("a call through a pointer that is no function's");
    enter(thread, FUNCTIONS[address - 1], results.at, RESULTS, arguments.at, ARGUMENTS);
}

inline void start_thread(const Function& entry, const hipdriver::Slot* arguments) {
    Thread thread{};
    hipdriver_start_thread(&thread.host);
    thread.shared = reinterpret_cast<char*>(&shared_memory);
    u64* origins = thread.origins;
    for (int at = 0; at < 12; ++at) origins[TID_X + at] = shared_memory.indices[at];
    thread.rank = origins[TID_X] + origins[NTID_X] * (origins[TID_Y] + origins[NTID_Y] * origins[TID_Z]);
    const u32 own = 1u << thread.lane(), below = own - 1;
    origins[ARGUMENTS] = u64(arguments), origins[DYNAMIC_SMEM_SIZE] = thread.host.dynamic_shared_bytes;
    origins[LANEID] = thread.lane(), origins[WARPID] = thread.rank / 32;
    origins[LANEMASK_EQ] = own, origins[LANEMASK_LT] = below, origins[LANEMASK_LE] = below | own;
    origins[LANEMASK_GT] = ~(below | own), origins[LANEMASK_GE] = ~below;
    enter(thread, entry, nullptr, 0, nullptr, 0);
    hipdriver_finish_thread();
}

}  // namespace ptx

#define HIPDRIVER_EXPORT extern "C" __attribute__((visibility("default")))
#define HIPDRIVER_ENTRY(entry, function) \
    HIPDRIVER_EXPORT void hipdriver_entry_##entry(const hipdriver::Slot* arguments) { ptx::start_thread(ptx::FUNCTIONS[function], arguments); }

HIPDRIVER_EXPORT void* hipdriver_indices() { return &ptx::shared_memory; }
HIPDRIVER_EXPORT void hipdriver_is_ptx() {}
