// Runs one block at a time, with a fiber for each GPU thread.
//
// A wave runs alone until all its lanes are at a barrier or done, which is as far as it may run ahead on a GPU.
#pragma once

#include <pthread.h>
#include <string.h>

#include "context.h"
#include "coverage.h"

namespace emulator {

inline void settle_accesses();  // The sanitizer's.
class Repetition;

struct Fiber {
    Context context;
    char* stack;  // Null until it starts.
    Index index;
    unsigned rank;
    // The wave operation that it waits in.
    uint64_t mask, site, value;
    int source;
    bool source_is_absent;
    void* operands;  // Of an instruction that one lane carries out for all.
    bool vote;       // At a named barrier.
    // For telling a spin from other uses of atomics.
    const volatile void* last_atomic;
    unsigned repeats, atomics;
};

struct Wave {
    uint64_t live, ready, yielded, deferred, in_operation, at_volatile;  // Sets of lanes.
    uint32_t sync_time, steps;
    uintptr_t barrier_pc;  // Of the barrier that some of its lanes wait at.
    // Its writes to shared memory from before the first time are complete. Those from before the second were complete
    // at the last barrier, and so other waves may read them.
    uint32_t written_time, published_time;
    bool at_full_barrier;  // As opposed to a bare one, which does not wait for those writes.
};

#define FOR_LANES(lane, set) \
    for (uint64_t rest = (set), lane; rest && (lane = __builtin_ctzll(rest), true); rest &= rest - 1)

constexpr unsigned RESIDENT_BLOCKS = 8;  // The most that are under way at once on one host thread. See residents.h.

// What belongs to the running block, besides its fibers.
struct BlockState {
    uint64_t block;
    Fiber* current;
    Wave waves[MAX_THREADS / 32];
    unsigned turn;
    int votes, tally;
    uint32_t barrier_time;
    uint64_t idle_polls;  // Of barriers, since a thread last did something that another could be waiting for.
    uintptr_t last_pc;
    uint64_t first_phase;
    bool met_bare_barrier;
    uintptr_t barrier_pc;  // Of the barrier that began this phase, or 0.
};

struct Scheduler : BlockState {
    Fiber fibers[MAX_THREADS];
    Context host;
    char* spare_stacks[MAX_THREADS * RESIDENT_BLOCKS];
    unsigned spare_count, stacks_made;
    Indices* indices;
    unsigned threads, wave_count, wave_shift;
    bool is_suspended;  // The block has stopped before its end.

    // The clock ticks at every synchronisation. The sanitizer orders accesses by it.
    uint32_t clock;
    uint64_t accesses, switches;
    // A phase lasts from the start of a block, or from a barrier, to the next barrier. They are counted over all launches.
    uint64_t phase;

    pthread_t thread;
    Repetition* repetition;     // Null until a launch is traced.
    uint64_t threads_finished;  // With `busy`, what the watchdog reads.
    bool busy;
    uint64_t nan_spin;  // One more than threads_finished, when a compare-and-swap was last seen to spin on a NaN.

    void begin_launch() {
        indices = launch.indices();
        indices->block_size = {unsigned(launch.block[0]), unsigned(launch.block[1]), unsigned(launch.block[2])};
        indices->grid_size = {unsigned(launch.grid[0]), unsigned(launch.grid[1]), unsigned(launch.grid[2])};
        const Index size = indices->block_size;
        threads = size.x * size.y * size.z;
        wave_shift = __builtin_ctzll(launch.wave);
        wave_count = (threads + launch.wave - 1) >> wave_shift;
        for (unsigned rank = 0; rank < threads; ++rank) {
            fibers[rank].rank = rank;
            fibers[rank].index = {rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
        }
        clock = 0, accesses = switches = 0;
    }

    void run_block(uint64_t number) {
        block = number;
        const Index grid = indices->grid_size;
        indices->block = {unsigned(number % grid.x), unsigned(number / grid.x % grid.y), unsigned(number / grid.x / grid.y)};
        for (Range array : launch.shared) memset(reinterpret_cast<char*>(indices) + array.start, launch.poison, array.size);
        for (unsigned at = 0; at < wave_count; ++at) {
            const unsigned left = threads - (at << wave_shift);
            const uint64_t lanes = ~0ull >> (64 - (left < launch.wave ? left : launch.wave));
            waves[at] = {lanes, lanes};
        }
        barrier_time = ++clock, turn = 0, votes = 0;
        first_phase = ++phase, barrier_pc = 0, met_bare_barrier = false;
        enter(host, next());
    }

    // Makes run_block or resume_block return, with the running thread where it is.
    void suspend_block() {
        is_suspended = true;
        current->context.switch_to(host);
    }

    void resume_block() { host.switch_to(current->context); }

    // Makes room for another block, once a suspended one has been copied.
    void forget_block() {
        is_suspended = false;
        for (unsigned rank = 0; rank < threads; ++rank) fibers[rank].stack = nullptr, fibers[rank].operands = nullptr;
    }

    int barrier(int vote) {
        votes += vote;
        pause();
        return tally;
    }

    uint64_t wave_operation(uint64_t mask, int line, uint64_t value, int source) {
        Fiber& fiber = *current;
        // Lanes that name the same mask meet wherever they are, as on NVIDIA.
        fiber.mask = mask, fiber.site = line, fiber.value = value, fiber.source = source;
        wave().in_operation |= own_lane();
        pause();
        return fiber.value;
    }

    // Holds each lane until the rest of its wave has caught up, which is what wave-synchronous code relies on.
    void volatile_step(uintptr_t pc) {
        current->site = pc, idle_polls = 0;
        wave().at_volatile |= own_lane();
        pause();
    }

    void yield() {
        wave().yielded |= own_lane();
        pause();
    }

    // Lets other threads go first. Unlike after a yield, the wave's operations and volatile accesses wait for this lane.
    void defer() {
        wave().deferred |= own_lane();
        pause();
    }

    bool spins_on_nan() const { return __atomic_load_n(&nan_spin, __ATOMIC_RELAXED) == __atomic_load_n(&threads_finished, __ATOMIC_RELAXED) + 1; }

    void note_atomic(const volatile void* address) {
        current->repeats = address == current->last_atomic ? current->repeats + 1 : 0;
        current->last_atomic = address, idle_polls = 0;
        // A thread that spins on several addresses in turn must give way too.
        if (current->repeats % 32 == 31 || ++current->atomics % 1024 == 0) yield();
    }

    Wave& wave() { return waves[current->rank >> wave_shift]; }
    uint64_t own_lane() const { return 1ull << (current->rank & (launch.wave - 1)); }

private:
    // A lane that is live but in none of its wave's other sets is at the barrier.
    void pause() {
        if (launch.mode == SANITIZE) settle_accesses();
        Fiber* self = current;
        Fiber* chosen = next();
        if (chosen != self) enter(self->context, chosen);
    }

    void select(Fiber* fiber) {
        current = fiber;
        indices->thread = fiber->index;
        ++switches;
    }

    void enter(Context& from, Fiber* fiber) {
        if (!fiber) return from.switch_to(host);
        select(fiber);
        if (!fiber->stack) {
            fiber->stack = spare_count ? spare_stacks[--spare_count] : new_stack(stacks_made++);
            fiber->context.prepare(fiber->stack, start);
        }
        from.switch_to(fiber->context);
    }

    static void start();

    // Runs threads on this stack for as long as the next one has not started, so a kernel with no barrier never switches.
    void run_threads() {
        for (;;) {
            current->last_atomic = nullptr, current->atomics = 0;
            launch.kernel(launch.arguments.items);
            if (launch.mode == SANITIZE) settle_accesses();
            __atomic_store_n(&threads_finished, threads_finished + 1, __ATOMIC_RELAXED);
            wave().live &= ~own_lane();
            Fiber* done = current;
            char* stack = done->stack;
            done->stack = nullptr;
            Fiber* chosen = next();
            if (!chosen || chosen->stack) {
                spare_stacks[spare_count++] = stack;
                enter(done->context, chosen);
            }
            chosen->stack = stack;
            select(chosen);
        }
    }

    Fiber* next() {
        Wave* wave = &waves[turn];
        if (__builtin_expect(!wave->ready, 0) && !(wave = next_wave())) return nullptr;
        const unsigned lane = __builtin_ctzll(wave->ready);
        wave->ready &= wave->ready - 1;
        return &fibers[(turn << wave_shift) + lane];
    }

    __attribute__((noinline)) Wave* next_wave() {
        Wave& wave = waves[turn];
        Fiber* lanes = &fibers[turn << wave_shift];
        bool may_be_spinning = wave.yielded;
        if (wave.deferred) {
            wave.ready = wave.deferred, wave.deferred = 0;
            return next_ready_wave();
        }
        if (wave.at_volatile) {
            release_volatile(wave, lanes);
            may_be_spinning |= ++wave.steps % 64 == 0;
        } else if (wave.in_operation && (!wave.yielded || launch.is_ptx)) {
            // In PTX a mask names all that an operation needs, and the lanes that spin may be waiting for it.
            const uint64_t group = choose_group(wave, lanes);
            if (!(lanes[__builtin_ctzll(group)].mask & wave.yielded)) release_operation(wave, lanes, group);
        }
        wave.ready |= wave.yielded, wave.yielded = 0;
        if (wave.ready && !may_be_spinning) return &wave;
        if (Wave* other = next_ready_wave()) return other;
        // All are at the barrier or done. Those that are done count as arrived, as in hardware.
        tally = votes, votes = 0, barrier_time = ++clock, ++phase;
        Wave* first = nullptr;
        for (unsigned at = wave_count; at-- > 0;) {
            if (waves[at].barrier_pc) barrier_pc = waves[at].barrier_pc;
            waves[at].barrier_pc = 0;
            if (waves[at].at_full_barrier || !waves[at].live) waves[at].written_time = barrier_time;
            waves[at].published_time = waves[at].written_time;
            waves[at].at_full_barrier = false;
            if ((waves[at].ready = waves[at].live)) first = &waves[turn = at];
        }
        return first;
    }

    Wave* next_ready_wave() {
        for (unsigned tried = 0; tried < wave_count; ++tried) {
            turn = turn + 1 == wave_count ? 0 : turn + 1;
            if (waves[turn].ready) return &waves[turn];
        }
        return nullptr;
    }

    // The lanes that are furthest behind go first. Unoptimised code lies in the order of its source.
    void release_volatile(Wave& wave, Fiber* lanes) {
        uint64_t earliest = ~0ull, group = 0;
        FOR_LANES(lane, wave.at_volatile) {
            if (lanes[lane].site < earliest) earliest = lanes[lane].site, group = 0;
            if (lanes[lane].site == earliest) group |= 1ull << lane;
        }
        wave.at_volatile &= ~group, wave.ready = group, wave.sync_time = ++clock;
    }

    void release_operation(Wave& wave, Fiber* lanes, uint64_t group) {
        uint64_t values[64], ballot = 0;
        FOR_LANES(lane, group) ballot |= uint64_t((values[lane] = lanes[lane].value) != 0) << lane;
        // From a lane that takes no part, AMD's hardware gives 0. NVIDIA promises nothing.
        const uint64_t undefined = launch.wave == 64 ? 0 : launch.poison * 0x0101010101010101;
        FOR_LANES(lane, group) {
            Fiber& fiber = lanes[lane];
            fiber.source_is_absent = fiber.source >= 0 && !(group >> fiber.source & 1);
            fiber.value = fiber.source < 0 ? ballot : fiber.source_is_absent ? undefined : values[fiber.source];
        }
        wave.in_operation &= ~group, wave.ready = group, wave.sync_time = ++clock;
    }

    // In a divergent wave, the earliest operation that needs no lane still on its way; failing that, the earliest.
    static uint64_t choose_group(const Wave& wave, const Fiber* lanes) {
        uint64_t best = 0, best_rank = ~0ull;
        for (uint64_t left = wave.in_operation; left;) {
            const Fiber& leader = lanes[__builtin_ctzll(left)];
            uint64_t group = 0, needed = leader.mask;
            FOR_LANES(lane, left) {
                const Fiber& fiber = lanes[lane];
                if (fiber.mask != leader.mask || (!leader.mask && fiber.site != leader.site)) continue;
                if ((fiber.source == hipdriver::MATRIX) != (leader.source == hipdriver::MATRIX)) continue;
                group |= 1ull << lane;
                if (!leader.mask && fiber.source >= 0) needed |= 1ull << fiber.source;
            }
            const uint64_t rank = uint64_t((needed & wave.in_operation & ~group) != 0) << 32 | leader.site;
            if (rank < best_rank) best = group, best_rank = rank;
            left &= ~group;
        }
        return best;
    }
};

inline thread_local Scheduler* scheduler;

inline void Scheduler::start() { scheduler->run_threads(); }

// Reports what the running GPU thread did, and ends the process. `more` is further JSON members, each after a comma.
[[noreturn]] inline void accuse(const char* event, uintptr_t pc, const char* more = "") {
    claim_report();
    coverage.send();
    reply(R"({"event": "%s", "block": %lu, "thread": %u, "pc": %ld%s})", event, scheduler->block, scheduler->current->rank,
          long(pc - launch.library), more);
    _exit(0);
}

}  // namespace emulator
