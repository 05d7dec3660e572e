// Happens-before: whether an earlier access is ordered before what the running thread does now.
#pragma once

#include "growing.h"
#include "scheduler.h"

namespace emulator {

enum Kind : uint32_t { READ, VOLATILE_READ, WRITE, VOLATILE_WRITE, SAME_VALUE_WRITE, ATOMIC, COMPARE_AND_SWAP };

struct Access {
    uint32_t thread;  // Counted over the whole grid, from 1. 0 is no access.
    uint32_t time;
    uint32_t pc : 28, kind : 3, is_block_scoped : 1;
};

// For each thread of the block, the time before which its accesses are known to have happened.
struct Times { uint32_t of[MAX_THREADS]; };

constexpr size_t SLOTS = 1 << 14;
inline size_t slot(uintptr_t address) { return address * 0x9e3779b97f4a7c15ull >> 50; }

// A fence and then an atomic publishes what came before the fence, to those that use the same atomic later.
// Blocks run one after another under the sanitizer, so their fences and releases lie together, in order.
class Ordering {
public:
    void begin_launch() {
        grid_fences.count = releases.count = 0;
        memset(published, 0, sizeof published);
        for (Times* each : all_knowledge) free(each);
        all_knowledge.count = 0;
    }

    void begin_block() {
        first_thread = scheduler->block * scheduler->threads + 1;
        fences.count = acquires.count = 0;
        if (has_learned) memset(knowledge, 0, sizeof knowledge);
        has_learned = false;
    }

    uint32_t self() const { return first_thread + scheduler->current->rank; }
    bool in_this_block(const Access& access) const { return access.thread >= first_thread; }
    bool in_one_wave(uint32_t one, uint32_t other) const {
        const unsigned size = scheduler->threads, shift = scheduler->wave_shift;
        if (one >= first_thread && other >= first_thread) return (one - first_thread) >> shift == (other - first_thread) >> shift;
        return (one - 1) / size == (other - 1) / size && (one - 1) % size >> shift == (other - 1) % size >> shift;
    }

    bool is_before(const Access& access) const {
        return !access.thread || is_visible(access.thread, access.time) || (acquires.count && was_published(access));
    }

    // Whether it is another wave's write to shared memory, which only a bare barrier has come after.
    __attribute__((noinline)) bool is_under_way(const Access& write) const {
        if (write.kind != WRITE || !in_this_block(write) || write.time >= scheduler->barrier_time) return false;
        if (in_one_wave(write.thread, self()) || (acquires.count && was_published(write))) return false;
        return write.time >= scheduler->waves[(write.thread - first_thread) >> scheduler->wave_shift].published_time;
    }

    void fence(hipdriver::Scope scope) {
        const Event event = happening(0);
        if (scope != hipdriver::WAVE) scheduler->wave().written_time = event.time;
        fences.add(event);
        if (scope == hipdriver::GRID) grid_fences.add(event);
    }

    bool block_has_fenced() const { return fences.count; }

    void acquire(uintptr_t address) {
        if (!published[slot(address)]) return;
        const Event event = happening(address);
        Event* last = acquires.count ? &acquires.items[acquires.count - 1] : nullptr;
        if (last && last->address == address && last->thread == event.thread) *last = event;  // It spins.
        else acquires.add(event);
    }

    void release(uintptr_t address) {
        if (!block_has_fenced()) return;
        published[slot(address)] = true;
        releases.add(happening(address));
    }

    // Adds all that is ordered before the running thread, as it arrives at a barrier that counts.
    void publish(Times& into) {
        const unsigned rank = scheduler->current->rank;
        if (const Times* known = knowledge[rank / 32].times) merge(into, *known);
        for (unsigned lane = rank / 32 * 32; lane < rank / 32 * 32 + 32; ++lane) raise(into.of[lane], scheduler->wave().sync_time);
        into.of[rank] = ++scheduler->clock;
    }

    // What one lane learns, its whole warp knows from then on.
    void learn(const Times& news) {
        Knowledge& own = knowledge[scheduler->current->rank / 32];
        if (!own.times || own.is_kept) {
            if (own.times && !adds_to(news, *own.times)) return;
            Times* copy = reinterpret_cast<Times*>(allocate_zeroed<uint32_t>(32 * scheduler->wave_count));
            if (own.times) merge(*copy, *own.times);
            all_knowledge.add(copy);
            own = {copy, false}, has_learned = true;
        }
        merge(*own.times, news);
    }

private:
    struct Knowledge {
        Times* times;
        bool is_kept;  // An event refers to it, so it must not change.
    };

    struct Event {
        uintptr_t address;
        uint32_t thread, time, barrier_time, wave_time;
        const Times* known;
    };

    static void raise(uint32_t& time, uint32_t to) { time = time < to ? to : time; }

    static void merge(Times& __restrict into, const Times& __restrict from) {
        for (unsigned first = 0, end = scheduler->threads; first < end; first += 32)
            for (size_t lane = 0; lane < 32; ++lane) raise(into.of[first + lane], from.of[first + lane]);
    }

    static bool adds_to(const Times& news, const Times& known) {
        for (unsigned rank = 0; rank < scheduler->threads; ++rank)
            if (news.of[rank] > known.of[rank]) return true;
        return false;
    }

    struct Events : Growing<Event> {
        size_t later_than(uint32_t time) const {
            size_t low = 0, high = count;
            while (low < high) {
                const size_t middle = (low + high) / 2;
                if (items[middle].time <= time) low = middle + 1;
                else high = middle;
            }
            return low;
        }
    };

    Event happening(uintptr_t address) {
        Knowledge& own = knowledge[scheduler->current->rank / 32];
        own.is_kept = true;
        return {address, self(), ++scheduler->clock, scheduler->barrier_time, scheduler->wave().sync_time, own.times};
    }

    bool is_visible(uint32_t thread, uint32_t time) const {
        if (thread < first_thread) return false;
        if (thread == self() || time < scheduler->barrier_time || (time < scheduler->wave().sync_time && in_one_wave(thread, self()))) return true;
        const Times* known = has_learned ? knowledge[scheduler->current->rank / 32].times : nullptr;
        return known && time < known->of[thread - first_thread];
    }

    // The first of the events after `time`, in the access's own block, that is ordered after the access; or null.
    const Event* first_after(const Events& events, uint32_t time, const Access& access) const {
        const uint32_t block = (access.thread - 1) / scheduler->threads;
        for (size_t at = events.later_than(time); at < events.count; ++at) {
            const Event& event = events.items[at];
            if ((event.thread - 1) / scheduler->threads != block) break;
            if (event.thread == access.thread || access.time < event.barrier_time) return &event;
            if (access.time < event.wave_time && in_one_wave(event.thread, access.thread)) return &event;
            if (event.known && access.time < event.known->of[(access.thread - 1) % scheduler->threads]) return &event;
        }
        return nullptr;
    }

    __attribute__((noinline)) bool was_published(const Access& access) const {
        const Event* event = first_after(in_this_block(access) ? fences : grid_fences, access.time, access);
        while (event && (event = first_after(releases, event->time, access)))
            for (size_t at = acquires.count; at-- > 0 && acquires.items[at].time > event->time;) {
                const Event& acquire = acquires.items[at];
                if (acquire.address == event->address && is_visible(acquire.thread, acquire.time)) return true;
            }
        return false;
    }

    Events fences, acquires;  // Of the running block.
    Events grid_fences, releases;
    bool published[SLOTS];  // A filter, to spare recording an acquire for every atomic.
    uint32_t first_thread;
    Knowledge knowledge[MAX_THREADS / 32];  // What each warp has learned at barriers that count.
    Growing<Times*> all_knowledge;
    bool has_learned;
};

}  // namespace emulator
