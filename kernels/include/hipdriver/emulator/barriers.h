// NVIDIA's barriers that count: the named ones, for some of a block's warps, and mbarriers.
//
// A thread that waits at one of these polls it, and gives way in between.
#pragma once

#include "copies.h"

namespace emulator {

// Reports a deadlock once the block has done nothing for long but poll barriers.
inline void note_failed_poll(long arrivals, long bytes) {
    constexpr uint64_t POLLS_PER_THREAD = 2000;
    if (++scheduler->idle_polls < POLLS_PER_THREAD * scheduler->threads) return;
    char more[80];
    snprintf(more, sizeof more, R"(, "arrivals": %ld, "bytes": %ld)", arrivals, bytes);
    accuse("stuck", scheduler->last_pc, more);
}

inline void give_way() {
    const uintptr_t pc = scheduler->last_pc;
    scheduler->yield();
    scheduler->last_pc = pc;
}

// What the threads did before they arrived is ordered before what any does after it has seen their phase end.
struct Phases {
    uint32_t completed;
    Times arrived, published;

    void clear() {
        completed = 0;
        if (launch.mode == SANITIZE) arrived = published = {};
    }

    void arrive() {
        scheduler->idle_polls = 0;
        if (launch.mode == SANITIZE) sanitizer.ordering.publish(arrived);
    }

    void complete() {
        ++completed;
        if (launch.mode == SANITIZE) memcpy(published.of, arrived.of, scheduler->threads * sizeof arrived.of[0]);
    }

    void learn() const {
        if (launch.mode == SANITIZE) sanitizer.ordering.learn(published);
    }
};

// It counts whole warps, each of which one lane stands for.
class NamedBarrier {
public:
    void clear() {
        if (expected || phases.completed) phases.clear();
        expected = arrived = votes = 0;
        memset(awaited, 0, sizeof awaited);
    }

    // With no number of threads, it waits for every warp that is still running.
    void arrive(unsigned threads, unsigned own_votes) {
        awaited[scheduler->current->rank / 32] = phases.completed + 1;
        expected = threads ? threads : ALL, arrived += 32, votes += own_votes;
        phases.arrive();
        complete_if_due();
    }

    unsigned wait() {
        while (complete_if_due(), phases.completed < awaited[scheduler->current->rank / 32]) {
            note_failed_poll(missing(), 0);
            give_way();
        }
        phases.learn();
        return tally;
    }

private:
    static constexpr unsigned ALL = ~0u;

    long missing() const {
        if (expected != ALL) return long(expected) - arrived;
        long running = 0;
        for (unsigned at = 0; at < scheduler->wave_count; ++at) running += scheduler->waves[at].live || awaited[at] > phases.completed ? 32 : 0;
        return running - arrived;
    }

    void complete_if_due() {
        if (!arrived || missing() > 0) return;
        tally = votes, votes = arrived = 0;
        phases.complete();
    }

    Phases phases;
    unsigned expected, arrived, votes, tally;
    uint32_t awaited[MAX_THREADS / 32];  // For each warp, the number of phases that ends its wait.
};

// A phase ends when no arrival and no byte is pending. Copies that signal it land only when nothing else is missing.
class Mbarrier {
public:
    const void* address;

    void begin(unsigned count) {
        expected = pending = count, bytes = 0, deferred.count = 0;
        copies.clear(), phases.clear();
    }

    // Returns the phase in which it arrived.
    uint32_t arrive(unsigned count, int expected_bytes, bool drops) {
        land_copies();
        if (count > pending) accuse("overflow", scheduler->last_pc);
        const uint32_t phase = phases.completed;
        pending -= count, bytes += expected_bytes, expected -= drops ? count : 0;
        if (count || expected_bytes < 0) phases.arrive();
        complete_if_due();
        return phase;
    }

    // The running thread arrives once all that is in its queue now has landed.
    void arrive_after(Queue& queue, bool counts_itself) {
        land_copies();
        pending += counts_itself;
        deferred.add({&queue, queue.begun(), scheduler->current->rank});
        scheduler->idle_polls = 0;
    }

    void add_copy(const Piece& piece) { copies.add(piece); }

    bool has_ended(unsigned parity) {
        if (phases.completed % 2 == parity) land_copies();
        if (phases.completed % 2 == parity) {
            note_failed_poll(long(pending) - deferred.count, pending ? 0 : bytes);
            return false;
        }
        phases.learn();
        return true;
    }

private:
    struct Deferred {
        Queue* queue;
        uint64_t pieces;
        unsigned rank;
    };

    void land_copies() {
        if (pending != deferred.count) return;
        for (const Deferred& each : deferred) {
            each.queue->land_until(each.pieces);
            arrive_for(each.rank);
        }
        pending = deferred.count = 0;
        uint32_t issuers[MAX_THREADS / 32] = {};
        while (bytes && !copies.is_empty()) {
            const Piece& piece = copies.land_next();
            bytes -= piece.size, issuers[piece.rank / 32] |= 1u << piece.rank % 32;
        }
        for (unsigned warp = 0; warp < scheduler->wave_count; ++warp)
            FOR_LANES(lane, issuers[warp]) arrive_for(32 * warp + lane);
        complete_if_due();
    }

    void arrive_for(unsigned rank) {
        const Acting acting(rank, scheduler->last_pc);
        phases.arrive();
    }

    void complete_if_due() {
        if (pending || bytes) return;
        pending = expected;
        phases.complete();
    }

    Phases phases;
    unsigned expected, pending;
    long bytes;
    Growing<Deferred> deferred;
    Queue copies;
};

// The barriers and the copies of the block that a host thread runs.
struct Asynchrony {
    uint64_t block_phase;  // The scheduler's first_phase, which tells one block from another.
    NamedBarrier named[hipdriver::NAMED_BARRIERS];
    Queue queues[MAX_THREADS][hipdriver::SIGNALLED];
    Growing<Mbarrier*> mbarriers;
    size_t mbarriers_in_use;

    void begin_block() {
        block_phase = scheduler->first_phase, mbarriers_in_use = scheduler->idle_polls = 0;
        for (NamedBarrier& barrier : named) barrier.clear();
        for (unsigned rank = 0; rank < scheduler->threads; ++rank)
            for (Queue& queue : queues[rank]) queue.clear();
    }

    Queue& own(hipdriver::Route route) { return queues[scheduler->current->rank][route]; }

    // An mbarrier's 8 bytes hold its number here, so that one which was never set up, or was overwritten, is noticed.
    Mbarrier* find(const void* address) const {
        const uint64_t number = *static_cast<const uint64_t*>(address) - MARK;
        return number < mbarriers_in_use && mbarriers.items[number]->address == address ? mbarriers.items[number] : nullptr;
    }

    Mbarrier& place(void* address) {
        size_t number = 0;
        while (number < mbarriers_in_use && mbarriers.items[number]->address != address) ++number;
        if (number == mbarriers.count) mbarriers.add(allocate_zeroed<Mbarrier>());
        if (number == mbarriers_in_use) ++mbarriers_in_use;
        *static_cast<uint64_t*>(address) = MARK + number;
        mbarriers.items[number]->address = address;
        return *mbarriers.items[number];
    }

    static constexpr uint64_t MARK = 0x6d62617200000000;
};

inline thread_local Asynchrony* asynchrony;

}  // namespace emulator
