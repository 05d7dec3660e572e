// Happens-before: whether an earlier access is ordered before what the running thread does now.
#pragma once

#include "scheduler.h"

namespace emulator {

enum Kind : uint32_t { READ, VOLATILE_READ, WRITE, VOLATILE_WRITE, SAME_VALUE_WRITE, ATOMIC, COMPARE_AND_SWAP };

struct Access {
    uint32_t thread;  // Counted over the whole grid, from 1. 0 is no access.
    uint32_t time;
    uint32_t pc : 28, kind : 4;
};

// A fence and then an atomic publishes what came before, to those that use the same atomic later.
// Blocks run one after another under the sanitizer, so their releases lie together, in order.
class Ordering {
public:
    void begin_launch() {
        releases.count = acquires.count = 0;
        memset(published, 0, sizeof published);
    }

    void begin_block() {
        first_thread = scheduler->block * scheduler->threads + 1;
        acquires.count = 0, has_fenced = false;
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

    void fence() { has_fenced = true; }
    bool block_has_fenced() const { return has_fenced; }

    void acquire(uintptr_t address) {
        if (!published[slot(address)]) return;
        const Event event{address, self(), ++scheduler->clock, 0, 0};
        Event* last = acquires.count ? &acquires.items[acquires.count - 1] : nullptr;
        if (last && last->address == address && last->thread == event.thread) *last = event;  // It spins.
        else acquires.add(event);
    }

    void release(uintptr_t address) {
        if (!has_fenced) return;
        published[slot(address)] = true;
        releases.add({address, self(), ++scheduler->clock, scheduler->barrier_time, scheduler->wave().sync_time});
    }

private:
    struct Event {
        uintptr_t address;
        uint32_t thread, time, barrier_time, wave_time;
    };

    struct Events {
        Event* items;
        size_t count, capacity;

        void add(const Event& event) {
            if (count == capacity) items = static_cast<Event*>(realloc(items, (capacity = 2 * capacity + 64) * sizeof(Event)));
            if (!items) stop("unavailable", "no memory for the sanitizer");
            items[count++] = event;
        }
    };

    static size_t slot(uintptr_t address) { return address * 0x9e3779b97f4a7c15ull >> 50; }

    bool is_visible(uint32_t thread, uint32_t time) const {
        if (thread < first_thread) return false;
        return thread == self() || time < scheduler->barrier_time || (time < scheduler->wave().sync_time && in_one_wave(thread, self()));
    }

    __attribute__((noinline)) bool was_published(const Access& access) const {
        size_t low = 0, high = releases.count;
        while (low < high) {
            const size_t middle = (low + high) / 2;
            if (releases.items[middle].time <= access.time) low = middle + 1;
            else high = middle;
        }
        const uint32_t block = (access.thread - 1) / scheduler->threads;
        for (; low < releases.count && (releases.items[low].thread - 1) / scheduler->threads == block; ++low) {
            const Event& release = releases.items[low];
            const bool covers = release.thread == access.thread || access.time < release.barrier_time ||
                                (access.time < release.wave_time && in_one_wave(release.thread, access.thread));
            for (size_t at = acquires.count; covers && at-- > 0 && acquires.items[at].time > release.time;) {
                const Event& acquire = acquires.items[at];
                if (acquire.address == release.address && is_visible(acquire.thread, acquire.time)) return true;
            }
        }
        return false;
    }

    Events releases, acquires;
    bool published[1 << 14];  // A filter, to spare recording an acquire for every atomic.
    uint32_t first_thread;
    bool has_fenced;
};

}  // namespace emulator
