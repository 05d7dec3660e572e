// What the lanes of a warp, and the warps of a block, do together.
#pragma once

#include "memory.h"

namespace ptx {

constexpr u32 WHOLE_WARP = 0xffffffff;

// The lanes in `mask` meet, each with its own Lane, and work(lanes) is called once. A lane that is absent is null.
template <typename Lane, typename Work> void together(u32 mask, bool is_aligned, Lane& own, Work work) {
    const auto call = [](void* work, void* const* lanes) { (*static_cast<Work*>(work))(reinterpret_cast<Lane* const*>(lanes)); };
    hipdriver_together(mask, is_aligned, &own, call, &work);
}

inline u32 ballot(u32 mask, bool vote) { return hipdriver_wave(mask, 0, vote, hipdriver::BALLOT); }

inline Vector<b32, 2> shuffle(Modifier mode, const Thread& thread, b32 value, u32 by, u32 bounds, u32 mask) {
    const int lane = thread.lane(), step = by % 32, segment = bounds >> 8 & 31;
    const int first = lane & segment, limit = first | (bounds & 31 & ~segment);
    const int source = mode == UP ? lane - step : mode == DOWN ? lane + step : mode == BFLY ? lane ^ step : first | (step & ~segment);
    const bool is_within = mode == UP ? source >= limit : source <= limit;
    return {b32(hipdriver_wave(mask, 0, value, is_within ? source : lane)), is_within};
}

// Returns fold(result, lane, value) over the lanes that take part, in order.
template <typename T, typename Result, typename Fold> Result over_lanes(u32 mask, T value, Result start, Fold fold) {
    struct Lane { T value; Result result; } own{value, start};
    together(mask, false, own, [fold](Lane* const* lanes) {
        for (int to = 0; to < 32; ++to)
            for (int from = 0; from < 32 && lanes[to]; ++from)
                if (lanes[from]) lanes[to]->result = fold(lanes[to]->result, lanes[to]->value, from, lanes[from]->value);
    });
    return own.result;
}

template <typename T> u32 lanes_that_match(u32 mask, T value) {
    return over_lanes(mask, value, 0u, [](u32 found, T own, int lane, T other) { return found | u32(own == other) << lane; });
}

template <typename T> Vector<b32, 2> all_match(u32 mask, T value) {
    const u32 present = ballot(mask, true), matching = lanes_that_match(mask, value);
    return {matching == present ? present : 0, matching == present};
}

inline bool vote(Modifier mode, u32 mask, bool own) {
    if (mode == UNI) return all_match(mask, own)[1];
    return mode == ANY ? ballot(mask, own) != 0 : ballot(mask, !own) == 0;
}

template <Modifier OPERATION, typename T> T reduce(u32 mask, T value) {
    const T start = OPERATION == ADD || OPERATION == XOR ? 0 : value;
    return over_lanes(mask, value, start, [](T result, T, int, T other) { return combined<OPERATION>(result, other); });
}

inline Vector<b32, 2> elect(const Thread& thread, u32 mask) {
    const u32 leader = __builtin_ctz(ballot(mask, true));
    return {leader, leader == thread.lane()};
}

// Waits for so many threads or, if that is 0, for the block. Returns how many of them voted.
inline u32 synchronise(u32 barrier, u32 threads, bool is_aligned, bool vote = false) {
    if (barrier == 0 && threads == 0) return is_aligned ? hipdriver_barrier(vote) : hipdriver_unaligned_barrier(vote);
    hipdriver_arrive_at(barrier, threads, vote);
    return hipdriver_wait_at(barrier);
}

inline u32 barrier_vote(Modifier operation, u32 barrier, u32 threads, bool own) {
    const u32 votes = synchronise(barrier, threads, false, operation == AND ? !own : own);
    return operation == POPC ? votes : (votes != 0) == (operation == OR);
}

}  // namespace ptx
