// What a kernel compiled for the CPU calls in the emulator. docs/architecture.md has the whole picture.
#pragma once

#define HIPDRIVER_SHARED_SPACING 131072

namespace hipdriver {

struct Slot { unsigned long long words[2]; } __attribute__((aligned(16)));

constexpr int BALLOT = -1, MATRIX = -2;

// The threads that a fence or an atomic holds for.
enum Scope { WAVE, BLOCK, GRID };

}  // namespace hipdriver

#pragma GCC visibility push(default)
extern "C" {

// Waits for the block, and returns how many of its threads voted.
int hipdriver_barrier(int vote);
// Waits for the block, but not for writes to shared memory that are still under way.
void hipdriver_bare_barrier();
// Waits for the writes to shared memory that the wave made before its lanes last met.
void hipdriver_finish_writes();
// Waits for the lanes in `mask` or, if that is 0, for those that reach the same line. Returns the value that lane
// `source` gave, or for BALLOT a bit for each lane whose value is not 0.
unsigned long long hipdriver_wave(unsigned long long mask, int line, unsigned long long value, int source);
// sums += A B over a wave of 64, for a size x size result. `operands` has four places for each of A and B, `depth` in use.
void hipdriver_mfma(int line, int size, int depth, const float* operands, float* sums, bool has_modifiers);
void hipdriver_fence(hipdriver::Scope scope);
void hipdriver_yield();
// Announces an atomic operation, which hipdriver_load and hipdriver_swap then carry out.
void hipdriver_atomic(const volatile void* address, int size, bool compares, hipdriver::Scope scope);
unsigned long long hipdriver_load(void* address, int size);
bool hipdriver_swap(void* address, int size, unsigned long long* seen, unsigned long long next);
// Refuses the launch if its blocks are larger, as __launch_bounds__ does on a GPU.
void hipdriver_bound(unsigned threads);
[[noreturn]] void hipdriver_abort(const char* why);

}
#pragma GCC visibility pop
