// Asynchronous copies. A copy reads its source when it begins, and lands only when it is waited for.
#pragma once

#include "ptx_interface.h"
#include "repetition.h"
#include "sanitizer.h"

namespace emulator {

// While one of these exists, what the running thread does is put down to another thread, and to another instruction.
class Acting {
public:
    Acting(unsigned rank, uintptr_t pc) { scheduler->current = &scheduler->fibers[rank], scheduler->last_pc = pc; }
    ~Acting() { scheduler->current = self, scheduler->last_pc = own_pc; }

private:
    Fiber* const self = scheduler->current;
    const uintptr_t own_pc = scheduler->last_pc;
};

// Up to 16 bytes of a copy. What wgmma reads is a copy to nowhere.
struct Piece {
    char* to;
    const char* from;  // Null once the source may be overwritten.
    uintptr_t pc;
    uint32_t group;
    uint16_t rank;
    uint8_t size, given;  // The bytes after those that are given are zeros.
    char data[16];

    void begin() {
        memcpy(data, from, given);
        scheduler->accesses += 2;
        if (launch.trace) scheduler->repetition->access(pc, from, given);
        if (launch.mode != SANITIZE) return;
        if (given) sanitizer.begin_flight(uintptr_t(from), given, READ, pc);
        if (to) sanitizer.begin_flight(uintptr_t(to), size, WRITE, pc, data);
    }

    void release_source() {
        if (from && given && launch.mode == SANITIZE) {
            const Acting acting(rank, pc);
            sanitizer.end_flight(uintptr_t(from), given, READ, pc);
        }
        from = nullptr;
    }

    void land() {
        release_source();
        if (!to) return;
        const Acting acting(rank, pc);
        if (launch.mode == SANITIZE) sanitizer.end_flight(uintptr_t(to), size, WRITE, pc);
        memcpy(to, data, size);
    }
};

// Pieces that land in the order in which they began.
class Queue {
public:
    void clear() { pieces.count = first = released = landed = commits = 0; }
    bool is_empty() const { return first == pieces.count; }
    uint64_t begun() const { return landed + pieces.count - first; }

    void add(Piece piece) {
        if (is_empty()) pieces.count = first = released = 0;
        piece.group = commits;
        piece.begin();
        pieces.add(piece);
    }

    const Piece& land_next() {
        pieces.items[first].land();
        ++landed;
        return pieces.items[first++];
    }

    void land_until(uint64_t count) {
        while (landed < count) land_next();
    }

    void commit() { ++commits; }

    // Finishes all but the last `pending` groups, or only their reading.
    void await(unsigned pending, bool only_reads) {
        const auto is_due = [&](size_t at) { return at < pieces.count && pieces.items[at].group + pending < commits; };
        while (only_reads && is_due(released)) pieces.items[released++].release_source();
        while (!only_reads && is_due(first)) land_next();
    }

private:
    Growing<Piece> pieces;
    size_t first, released;  // The first piece that has not landed, and the first whose source may not be released.
    uint64_t landed;
    uint32_t commits;
};

}  // namespace emulator
