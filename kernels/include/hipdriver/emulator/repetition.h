// Tells an endless kernel from a slow one. It counts steps and reads no clock, so the machine's speed plays no part.
//
// When no thread has finished for a while, the driver repeats the launch in a second emulator, with a build that reports
// every basic block, call, comparison and memory access. A loop that is getting somewhere keeps doing something new: it
// compares a counter's next value, or touches another address. A block in which no thread has done anything new for far
// longer than it took to get there is going round in circles. Values that decide nothing, such as a sum that grows in an
// endless loop, do not count as new.
#pragma once

#include "scheduler.h"

namespace emulator {

// A set of 64-bit hashes. It forgets them all when it is half full, which can only make something old look new.
class HashSet {
public:
    // Returns whether the hash is new.
    bool insert(uint64_t hash) {
        hash |= 1;  // 0 marks a free place.
        size_t at = hash >> (64 - BITS);
        for (; places[at]; at = (at + 1) % SIZE)
            if (places[at] == hash) return false;
        places[at] = hash;
        if (++count == SIZE / 2) {
            memset(places, 0, sizeof places);
            count = 0;
        }
        return true;
    }

private:
    static constexpr size_t BITS = 21, SIZE = size_t(1) << BITS;

    uint64_t places[SIZE];
    size_t count;
};

// Each host thread has one, for the block that it runs.
class Repetition {
public:
    static constexpr unsigned MAX_DEPTH = 64;

    struct CallStack {
        uint64_t hashes[MAX_DEPTH];
        unsigned depth;
    } calls[MAX_THREADS];

    void begin_launch() {
        memset(calls, 0, sizeof calls);
        ++launches;
    }

    void end_launch() { announce_news(); }

    // `stack` is the lowest address in use on the running thread's stack.
    void basic_block(uintptr_t pc, const char* stack) {
        scheduler->last_pc = pc;
        if (launch.trace == VALUES) note(pc, digest(stack, scheduler->current->stack - stack), 0);
        else step();
    }

    void comparison(uintptr_t pc, uint64_t left, uint64_t right) { note(pc, left, right); }

    __attribute__((noinline)) void access(uintptr_t pc, const volatile void* pointer, size_t size) {
        const auto address = reinterpret_cast<uintptr_t>(pointer);
        note(pc, address, launch.trace == VALUES ? digest(reinterpret_cast<const char*>(address), size) : 0);
    }

    // An atomic or volatile access, through which another block could end the loop.
    void poll(uintptr_t pc, const volatile void* pointer, size_t size) {
        access(pc, pointer, size);
        last_poll = steps;
    }

    // The same comparison is new when it is reached through other calls, as in a recursion.
    void enter(uintptr_t caller) {
        CallStack& stack = calls[scheduler->current->rank];
        const uint64_t outer = context();
        if (++stack.depth < MAX_DEPTH) stack.hashes[stack.depth] = mix(outer, caller);
        note(caller, 0, 0);
    }

    void leave() { --calls[scheduler->current->rank].depth; }

    // Whether its block has only repeated itself, for long enough, since any block last did something new.
    bool waits_in_vain() const { return __atomic_load_n(&stuck_at, __ATOMIC_RELAXED) == __atomic_load_n(&news, __ATOMIC_RELAXED); }

private:
    // A hang is at least FEWEST_STEPS with nothing new, which take about half a second, and at least PATIENCE times the
    // steps that led up to them, since an inner loop does nothing new when the loop around it runs it again.
    static constexpr uint64_t FEWEST_STEPS = 20'000'000, PATIENCE = 10;
    static constexpr uint64_t REVIEW_STEPS = 4096;

    static uint64_t mix(uint64_t hash, uint64_t value) {
        hash = (hash ^ value) * 0x9e3779b97f4a7c15;
        return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 + 1;
    }

    // Long stretches count as several steps, so that a step always takes about as long.
    uint64_t digest(const char* bytes, size_t size) {
        uint64_t hash = 0, word;
        size_t at = 0;
        for (; at + sizeof word <= size; at += sizeof word) {
            memcpy(&word, bytes + at, sizeof word);
            hash = mix(hash, word);
        }
        for (; at < size; ++at) hash = mix(hash, bytes[at]);
        steps += size / 64;
        return hash;
    }

    // Past the deepest call that is kept, everything counts as new.
    uint64_t context() const {
        const CallStack& stack = calls[scheduler->current->rank];
        return stack.depth < MAX_DEPTH ? stack.hashes[stack.depth] : steps;
    }

    __attribute__((noinline)) void note(uintptr_t pc, uint64_t first, uint64_t second) {
        const uint64_t thread = mix(mix(launches, scheduler->block), scheduler->current->rank);
        if (seen.insert(mix(mix(mix(mix(thread, context()), pc), first), second))) last_new = steps;
        step();
    }

    void step() {
        if (++steps - last_review >= REVIEW_STEPS) review();
    }

    __attribute__((noinline)) void review() {
        if (threads_finished != scheduler->threads_finished) {
            threads_finished = scheduler->threads_finished;
            last_finish = last_new = steps;
        }
        if (last_new >= last_review) announce_news();
        last_review = steps;
        if (const uint64_t latest = __atomic_load_n(&news, __ATOMIC_RELAXED); latest != known_news) {
            known_news = latest;
            last_news = steps;
        }

        const uint64_t lead_up = last_new - last_finish;
        if (lead_up > FEWEST_STEPS) stop("advancing", "the kernel keeps doing something new");
        const uint64_t enough = PATIENCE * lead_up > FEWEST_STEPS ? PATIENCE * lead_up : FEWEST_STEPS;
        if (steps - last_new < enough) return;
        if (last_poll <= last_new) accuse("endless", scheduler->last_pc);
        if (steps - last_news >= enough) __atomic_store_n(&stuck_at, known_news, __ATOMIC_RELAXED);
    }

    static void announce_news() { __atomic_fetch_add(&news, 1, __ATOMIC_RELAXED); }

    static inline uint64_t news = 1;  // Grows whenever any host thread's block has done something new.
    uint64_t known_news, stuck_at;    // Values of `news`.

    uint64_t steps;
    uint64_t last_review, last_finish, last_new, last_news, last_poll;  // Values of `steps`.
    uint64_t launches, threads_finished;
    HashSet seen;
};

}  // namespace emulator
