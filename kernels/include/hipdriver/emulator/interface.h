// What a kernel compiled for the CPU calls in the emulator. docs/architecture.md has the whole picture.
#pragma once

#include "amd_matrix_call.h"

#define HIPDRIVER_SHARED_SPACING 131072

namespace hipdriver {

struct Slot { unsigned long long words[2]; } __attribute__((aligned(16)));

constexpr int BALLOT = -1, MATRIX = -2;

// The threads that a fence or an atomic holds for.
enum Scope { WAVE, BLOCK, GRID };

// Whether a lane takes part in a wave operation, is on another branch, or has ended or never existed.
enum Presence { PRESENT, ELSEWHERE, GONE };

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
// Waits for the lanes that reach the same line, and replaces `value` by that of lane `source`, or by 0 if it is not there.
hipdriver::Presence hipdriver_fetch_lane(int line, unsigned long long* value, int source);
// One lane's part in one of AMD's matrix instructions. It waits for the lanes that reach the same line.
void hipdriver_amd_matrix(int line, hipdriver::amd::MatrixCall* call);
// Ends the launch without a verdict, because of something that the emulator cannot do.
[[noreturn]] void hipdriver_unemulated(const char* what);
void hipdriver_fence(hipdriver::Scope scope);
void hipdriver_yield();
// Comes before an access that the emulator does not see, and with which a thread could be waiting for another block.
void hipdriver_may_wait();
// Announces an atomic operation, which hipdriver_load and hipdriver_swap then carry out.
void hipdriver_atomic(const volatile void* address, int size, bool compares, hipdriver::Scope scope);
unsigned long long hipdriver_load(void* address, int size);
bool hipdriver_swap(void* address, int size, unsigned long long* seen, unsigned long long next);
// Refuses the launch if its blocks are larger, as __launch_bounds__ does on a GPU.
void hipdriver_bound(unsigned threads);
[[noreturn]] void hipdriver_abort(const char* why);

}
#pragma GCC visibility pop
