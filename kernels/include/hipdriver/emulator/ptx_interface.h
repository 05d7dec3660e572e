// What a program translated from PTX calls in the emulator, besides interface.h.
//
// Such a program keeps the address of its present instruction in *Host::position, which is the pc of every report.
#pragma once

#include "interface.h"

namespace hipdriver {

struct Host {
    volatile unsigned long* position;
    unsigned long* work;  // Counted in memory accesses.
    unsigned dynamic_shared_bytes;
    bool is_watched;      // Whether plain accesses must be announced.
    bool is_traced;       // Whether comparisons must be, for the search for an endless loop.
    // By address, whether an instruction has been announced for coverage.h. Null if neither they nor comparisons need be.
    const bool* is_covered;
};

// How the end of an asynchronous operation is waited for: by groups of cp.async, of bulk stores or of wgmma, or at an mbarrier.
enum Route { COPIES, STORES, PRODUCTS, SIGNALLED };

// After the 16 that a kernel can name come the cluster's barrier, and one for each warpgroup.
constexpr unsigned CLUSTER_BARRIER = 16, WARPGROUP_BARRIERS = 17, NAMED_BARRIERS = WARPGROUP_BARRIERS + 8;

}  // namespace hipdriver

#pragma GCC visibility push(default)
extern "C" {

void hipdriver_start_thread(hipdriver::Host* host);
void hipdriver_finish_thread();
// Ends the launch with one of the events that reports.py knows. `place` is null unless an access is to blame.
[[noreturn]] void hipdriver_report(const char* event, const void* place, unsigned size, bool writes);
void hipdriver_access(const void* place, unsigned size, bool writes, bool is_volatile);
// A relaxed or an acquiring load. Unlike a volatile one, it does not keep the lanes of a warp in step.
void hipdriver_poll(const void* place, unsigned size);
void hipdriver_compared(unsigned long long left, unsigned long long right);
void hipdriver_cover_instruction(const void* instruction);
void hipdriver_cover_integers(long long left, long long right);
void hipdriver_cover_reals(double left, double right);

// The lanes in `mask` meet, and one of them calls work(context, lanes), where `lanes` has each one's `own`. If
// `is_aligned`, all 32 must have come to the same instruction.
void hipdriver_together(unsigned mask, bool is_aligned, void* own, void (*work)(void*, void* const*), void* context);
// Within such work: puts the accesses that follow down to this lane.
void hipdriver_act_for(int lane);

// As hipdriver_barrier, but the lanes of a warp may wait at different instructions.
int hipdriver_unaligned_barrier(int vote);
void hipdriver_arrive_at(unsigned barrier, unsigned threads, bool vote);
// Returns the votes.
unsigned hipdriver_wait_at(unsigned barrier);

void hipdriver_mbarrier_init(void* barrier, unsigned count);
// Returns the phase in which it arrived.
unsigned hipdriver_mbarrier_arrive(void* barrier, unsigned count, int expected_bytes, bool drops);
void hipdriver_mbarrier_arrive_after_copies(void* barrier, bool counts_itself);
// Gives way, and then returns whether the phase of this parity has ended.
bool hipdriver_mbarrier_test(void* barrier, unsigned parity);

// Begins to copy at most 16 bytes, of which those after the first `given` are zeros.
void hipdriver_begin_copy(hipdriver::Route route, void* barrier, void* to, const void* from, unsigned size, unsigned given);
void hipdriver_proxy_fence();
void hipdriver_commit(hipdriver::Route route);
void hipdriver_await(hipdriver::Route route, unsigned pending, bool only_reads);

}
#pragma GCC visibility pop
