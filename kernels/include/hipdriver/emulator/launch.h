// One launch as the driver describes it, and the replies to it. driver/devices/cpu/emulator.py is the other end.
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "interface.h"

namespace emulator {

// Device memory is a sparse file, mapped here only where a buffer lies. All else in this range faults.
constexpr uintptr_t MEMORY_BASE = 1ull << 45, MEMORY_SIZE = 1ull << 44;
constexpr int MAX_THREADS = 1024, MAX_ITEMS = 4096;

enum Mode { FAST, LOCKSTEP, SANITIZE };
// What repetition.h is shown. clang does not report comparisons of floating-point numbers, so there it is every value.
enum Trace { UNTRACED, COMPARISONS, VALUES };

struct Index { unsigned x, y, z; };
struct Indices { Index thread, block, block_size, grid_size; };

struct Range { uint64_t start, size; };
struct Buffer {
    uint64_t start, size, writable, element_size;
    uint64_t elements;  // The address of a byte for each element-sized place, 0 in gaps; or 0 if there are no gaps.
};

template <typename T> struct List {
    uint64_t count;
    T items[MAX_ITEMS];

    T* begin() { return items; }
    T* end() { return items + count; }
};

inline struct Launch {
    uint64_t mode, trace, host_threads, wave, poison, entry;
    // Processor time in which no GPU thread finishes: after the first the driver is told, and the second ends the launch.
    uint64_t stall_ms, limit_ms;
    uint64_t grid[3], block[3];
    uint64_t shared_span;         // Of the library's thread-local storage, from its Indices.
    uint64_t resets_globals;      // Whether the library's global variables first get their initial values back.
    uint64_t order;               // The seed for residents.h, or 0 if each block runs to its end, in order.
    List<Range> mapped, shared;   // Shared arrays are offsets from the Indices.
    List<Buffer> buffers;
    List<hipdriver::Slot> arguments;

    void (*kernel)(const hipdriver::Slot*);
    Indices* (*indices)();
    uintptr_t library;
    bool is_ptx;  // The library was translated from PTX, and keeps the scheduler's last_pc up to date itself.
} launch;

inline int reply_fd;

// Sends one line of JSON.
__attribute__((format(printf, 1, 2))) inline void reply(const char* format, ...) {
    char line[1024];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(line, sizeof line - 1, format, values);
    va_end(values);
    line[length++] = '\n';
    if (write(reply_fd, line, length) != length) _exit(1);
}

// The first thread to come here reports; the process then ends, since a wrong kernel may have spoiled anything in it.
inline void claim_report() {
    static bool claimed;
    if (__atomic_exchange_n(&claimed, true, __ATOMIC_SEQ_CST))
        for (;;) pause();
}

[[noreturn]] inline void stop(const char* event, const char* text) {
    claim_report();
    char safe[400];
    size_t length = 0;
    for (; *text && length + 1 < sizeof safe; ++text) safe[length++] = *text == '"' || *text == '\\' || *text < ' ' ? '\'' : *text;
    safe[length] = 0;
    reply(R"({"event": "%s", "text": "%s"})", event, safe);
    _exit(0);
}

}  // namespace emulator
