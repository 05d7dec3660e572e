// Happens-before: whether an earlier access is ordered before what the running thread does now.
#pragma once

#include "scheduler.h"

namespace emulator {

enum Kind : uint32_t { READ, VOLATILE_READ, WRITE, VOLATILE_WRITE, SAME_VALUE_WRITE, ATOMIC, COMPARE_AND_SWAP };

struct Access {
    uint32_t thread;  // Counted over the whole grid, from 1. 0 is no access.
    uint32_t time;
    uint32_t pc : 28, kind : 3, is_block_scoped : 1;
};

constexpr size_t SLOTS = 1 << 14;
inline size_t slot(uintptr_t address) { return address * 0x9e3779b97f4a7c15ull >> 50; }

// A fence and then an atomic publishes what came before the fence, to those that use the same atomic later.
// Blocks run one after another under the sanitizer, so their fences and releases lie together, in order.
class Ordering {
public:
    void begin_launch() {
        grid_fences.count = releases.count = 0;
        memset(published, 0, sizeof published);
    }

    void begin_block() {
        first_thread = scheduler->block * scheduler->threads + 1;
        fences.count = acquires.count = 0;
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

    Event happening(uintptr_t address) const {
        return {address, self(), ++scheduler->clock, scheduler->barrier_time, scheduler->wave().sync_time};
    }

    bool is_visible(uint32_t thread, uint32_t time) const {
        if (thread < first_thread) return false;
        return thread == self() || time < scheduler->barrier_time || (time < scheduler->wave().sync_time && in_one_wave(thread, self()));
    }

    // The first of the events after `time`, in the access's own block, that is ordered after the access; or null.
    const Event* first_after(const Events& events, uint32_t time, const Access& access) const {
        const uint32_t block = (access.thread - 1) / scheduler->threads;
        for (size_t at = events.later_than(time); at < events.count; ++at) {
            const Event& event = events.items[at];
            if ((event.thread - 1) / scheduler->threads != block) break;
            if (event.thread == access.thread || access.time < event.barrier_time) return &event;
            if (access.time < event.wave_time && in_one_wave(event.thread, access.thread)) return &event;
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
};

}  // namespace emulator
