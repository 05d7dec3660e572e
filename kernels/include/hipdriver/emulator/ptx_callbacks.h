// The functions of ptx_interface.h.
#pragma once

#include "barriers.h"
#include "callbacks.h"

namespace emulator {

constexpr uint32_t WHOLE_WARP = 0xffffffff;

// Waits for the lanes in `mask`, and returns those that came. The first of them goes on before the others.
inline uint64_t meet(uint32_t mask) {
    const uintptr_t pc = scheduler->last_pc;
    if (!(mask & scheduler->own_lane())) accuse("mask", pc);
    const uint64_t lanes = scheduler->wave_operation(mask, pc - launch.library, 1, hipdriver::BALLOT);
    scheduler->last_pc = pc;
    return lanes;
}

inline bool is_first_of(uint64_t lanes) { return (lanes & -lanes) == scheduler->own_lane(); }

inline Mbarrier& mbarrier_at(void* address) {
    observe(address, 8, ATOMIC, scheduler->last_pc);
    Mbarrier* found = asynchrony->find(address);
    if (!found) accuse("unset_mbarrier", scheduler->last_pc);
    return *found;
}

inline NamedBarrier& named_barrier(unsigned number) {
    if (number >= hipdriver::NAMED_BARRIERS) hipdriver_abort("there is no barrier of this number");
    return asynchrony->named[number];
}

}  // namespace emulator

#pragma GCC visibility push(default)
extern "C" {

void hipdriver_start_thread(hipdriver::Host* host) {
    if (!asynchrony) asynchrony = allocate_zeroed<Asynchrony>();
    if (asynchrony->block_phase != scheduler->first_phase) asynchrony->begin_block();
    const unsigned dynamic_bytes = launch.shared.items[launch.shared.count - 1].size;
    *host = {&scheduler->last_pc, &scheduler->accesses, dynamic_bytes, launch.mode == SANITIZE || launch.trace, launch.trace != UNTRACED};
    if (coverage.is_wanted()) host->is_covered = reinterpret_cast<const bool*>(uintptr_t(coverage.is_reached) - launch.library);
}

// A bulk store outlives its thread.
void hipdriver_finish_thread() {
    Queue& stores = asynchrony->own(hipdriver::STORES);
    stores.land_until(stores.begun());
}

void hipdriver_report(const char* event, const void* place, unsigned size, bool writes) {
    const uintptr_t address = uintptr_t(place), offset = address - uintptr_t(scheduler->indices);
    const bool is_shared = !strcmp(event, "outside_shared") || offset < launch.shared_span;
    char more[128];
    snprintf(more, sizeof more, R"(, "%s": %ld, "size": %u, "kind": %u)", is_shared ? "shared" : "address", is_shared ? int32_t(offset) : address, size,
             writes ? WRITE : READ);
    accuse(event, scheduler->last_pc, more);
}

void hipdriver_access(const void* place, unsigned size, bool writes, bool is_volatile) {
    if (is_volatile) observe_volatile(const_cast<void*>(place), size, writes ? VOLATILE_WRITE : VOLATILE_READ, scheduler->last_pc);
    else observe(place, size, writes ? WRITE : READ, scheduler->last_pc);
}

void hipdriver_poll(const void* place, unsigned size) {
    const uintptr_t pc = scheduler->last_pc;
    scheduler->note_atomic(place);
    observe_atomic(place, size, VOLATILE_READ, pc);
}

void hipdriver_compared(unsigned long long left, unsigned long long right) { trace_comparison(scheduler->last_pc, left, right); }
void hipdriver_cover_instruction(const void* instruction) { coverage.reach(uintptr_t(instruction)); }
void hipdriver_cover_integers(long long left, long long right) { coverage.comparisons.integers(scheduler->last_pc - launch.library, left, right); }
void hipdriver_cover_reals(double left, double right) { coverage.comparisons.reals(scheduler->last_pc - launch.library, left, right); }

void hipdriver_together(unsigned mask, bool is_aligned, void* own, void (*work)(void*, void* const*), void* context) {
    scheduler->current->operands = own;
    const uint64_t present = meet(mask);
    if (is_first_of(present)) {
        const Acting acting(scheduler->current->rank, scheduler->last_pc);
        const Fiber* fibers = &scheduler->fibers[scheduler->current->rank / 32 * 32];
        void* lanes[32] = {};
        FOR_LANES(lane, present) {
            if (!fibers[lane].operands || (is_aligned && fibers[lane].site != scheduler->current->site)) accuse("not_whole_warp", scheduler->last_pc);
            lanes[lane] = fibers[lane].operands;
        }
        if (is_aligned && present != WHOLE_WARP) accuse("not_whole_warp", scheduler->last_pc);
        work(context, lanes);
        scheduler->wave().sync_time = ++scheduler->clock;  // The lanes also leave together.
    }
    scheduler->current->operands = nullptr;
}

void hipdriver_act_for(int lane) { scheduler->current = &scheduler->fibers[scheduler->current->rank / 32 * 32 + lane]; }

int hipdriver_unaligned_barrier(int vote) {
    scheduler->wave().barrier_pc = 0;
    return hipdriver_barrier(vote);
}

void hipdriver_arrive_at(unsigned barrier, unsigned threads, bool vote) {
    scheduler->current->vote = vote;
    const uint64_t present = meet(WHOLE_WARP);
    if (!is_first_of(present)) return;
    unsigned votes = 0;
    FOR_LANES(lane, present) votes += scheduler->fibers[scheduler->current->rank / 32 * 32 + lane].vote;
    named_barrier(barrier).arrive(threads, votes);
}

unsigned hipdriver_wait_at(unsigned barrier) {
    const uint64_t present = meet(WHOLE_WARP);
    const unsigned votes = is_first_of(present) ? named_barrier(barrier).wait() : 0;
    return scheduler->wave_operation(WHOLE_WARP, 0, votes, __builtin_ctzll(present));
}

void hipdriver_mbarrier_init(void* barrier, unsigned count) {
    observe(barrier, 8, WRITE, scheduler->last_pc);
    asynchrony->place(barrier).begin(count);
}

unsigned hipdriver_mbarrier_arrive(void* barrier, unsigned count, int expected_bytes, bool drops) {
    return mbarrier_at(barrier).arrive(count, expected_bytes, drops);
}

void hipdriver_mbarrier_arrive_after_copies(void* barrier, bool counts_itself) {
    mbarrier_at(barrier).arrive_after(asynchrony->own(hipdriver::COPIES), counts_itself);
}

// Giving way first lets the warp's other lanes run ahead, if they do not wait too.
bool hipdriver_mbarrier_test(void* barrier, unsigned parity) {
    give_way();
    return mbarrier_at(barrier).has_ended(parity % 2);
}

void hipdriver_begin_copy(hipdriver::Route route, void* barrier, void* to, const void* from, unsigned size, unsigned given) {
    const Piece piece{static_cast<char*>(to), static_cast<const char*>(from), scheduler->last_pc, 0, uint16_t(scheduler->current->rank), uint8_t(size), uint8_t(given)};
    if (route == hipdriver::SIGNALLED) mbarrier_at(barrier).add_copy(piece);
    else asynchrony->own(route).add(piece);
}

void hipdriver_proxy_fence() {
    if (launch.mode == SANITIZE) sanitizer.proxy_fence_time = ++scheduler->clock;
}

void hipdriver_commit(hipdriver::Route route) { asynchrony->own(route).commit(); }

void hipdriver_await(hipdriver::Route route, unsigned pending, bool only_reads) { asynchrony->own(route).await(pending, only_reads); }

}
#pragma GCC visibility pop
