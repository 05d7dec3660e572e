// Decides where a thread or a block steps aside for others, in a launch that has an order of its own.
//
// All of it follows from launch.order and from counts, so the same launch always takes the same course.
#pragma once

#include "scheduler.h"

namespace emulator {

class Interleaving {
public:
    bool block_waits;  // Why the block last stepped aside: its time was up, and so it may be waiting for another.

    void begin_launch() {
        state = launch.order;
        memset(met, 0, sizeof met);
    }

    void begin_turn() { polls = 0, turn_began = scheduler->switches, threads_finished = scheduler->threads_finished; }

    // Returns a number below `count`, by SplitMix64.
    uint64_t draw(uint64_t count) {
        uint64_t bits = state += 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        return (bits ^ bits >> 31) % count;
    }

    // Others often go first at the first atomics of each sort, and then ever more rarely, which keeps the cost small.
    __attribute__((noinline)) void before_atomic(const volatile void* address) {
        const void* last = const_cast<const void*>(scheduler->current->last_atomic);
        const uint64_t earlier = met[!last ? FIRST : last == address ? SAME_ADDRESS : OTHER_ADDRESS]++;
        const uintptr_t pc = scheduler->last_pc;
        if (draw(4 + earlier / LANE_SWITCHES) < 3) scheduler->defer();
        if (!is_shared(address) && draw(2 + earlier / BLOCK_SWITCHES) == 0) step_aside(false);
        scheduler->last_pc = pc;
        before_poll(address);
    }

    // Before anything with which a thread could be waiting for another block. `address` is null if it is not known.
    __attribute__((noinline)) void before_poll(const volatile void* address) {
        if (is_shared(address)) return;
        if (threads_finished != scheduler->threads_finished) begin_turn();
        if (++polls + scheduler->switches - turn_began < TURN) return;
        // To stop the holder of a lock that many want is costly, so that happens less often from now on.
        for (uint64_t& count : met) count += LANE_SWITCHES;
        step_aside(true);
    }

private:
    enum Sort { FIRST, SAME_ADDRESS, OTHER_ADDRESS, SORTS };  // Of an atomic, by its thread's previous one.

    static constexpr uint64_t LANE_SWITCHES = 128, BLOCK_SWITCHES = 16;
    static constexpr uint64_t TURN = 2048;  // Polls and switches in which no thread finishes. They outweigh a change of block.

    static bool is_shared(const volatile void* address) { return uintptr_t(address) - uintptr_t(scheduler->indices) < launch.shared_span; }

    void step_aside(bool waits) {
        block_waits = waits;
        scheduler->suspend_block();
    }

    uint64_t state, met[SORTS];
    uint64_t polls, turn_began, threads_finished;
};

inline Interleaving interleaving;  // Such a launch has one host thread.

}  // namespace emulator
