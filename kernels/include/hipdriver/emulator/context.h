// Stacks, and switching between them.
#pragma once

#include <sys/mman.h>

#include "launch.h"

#if !defined(__x86_64__) || defined(HIPDRIVER_UCONTEXT)
#include <ucontext.h>
#endif

namespace emulator {

// A GPU thread may have 512 KiB of local memory. An odd number of pages in all spreads the stacks over the TLB.
constexpr size_t STACK_SIZE = 580 << 10, STACK_GUARD = 64 << 10;

// Returns the top. Tops are staggered, or the live ends of all stacks would compete for the same few cache sets.
inline char* new_stack(unsigned serial) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
    char* low = static_cast<char*>(mmap(nullptr, STACK_SIZE + STACK_GUARD, PROT_READ | PROT_WRITE, flags, -1, 0));
    if (low == MAP_FAILED || mprotect(low, STACK_GUARD, PROT_NONE)) stop("unavailable", "no memory for the threads' stacks");
    return low + STACK_GUARD + STACK_SIZE - 4096 - serial * 448 % 32768;
}

#if defined(__x86_64__) && !defined(HIPDRIVER_UCONTEXT)

// swapcontext makes a system call each time, and is fifty times slower.
extern "C" void hipdriver_switch(void** from, void* to);
asm(R"(
    .text
    .hidden hipdriver_switch
hipdriver_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
)");

struct Context {
    void* pointer;

    void prepare(char* top, void (*start)()) {
        void** frame = reinterpret_cast<void**>(top) - 8;  // Six registers, `start`, and its own return address.
        frame[6] = reinterpret_cast<void*>(start);
        frame[7] = nullptr;
        pointer = frame;
    }
    void switch_to(Context& other) { hipdriver_switch(&pointer, other.pointer); }
};

#else

struct Context {
    ucontext_t state;

    void prepare(char* top, void (*start)()) {
        getcontext(&state);
        state.uc_stack.ss_size = STACK_SIZE - (64 << 10);
        state.uc_stack.ss_sp = top - state.uc_stack.ss_size;
        makecontext(&state, start, 0);
    }
    void switch_to(Context& other) { swapcontext(&state, &other.state); }
};

#endif

}  // namespace emulator
