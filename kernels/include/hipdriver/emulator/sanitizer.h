// Sees every memory access of a kernel built with -fsanitize=thread, and stops at the first that is not allowed.
#pragma once

#include "contention.h"

namespace emulator {

// Accesses that do not conflict among themselves. Two are enough to keep: whoever comes next, if any of them all is
// unordered with it, one of these is.
typedef Access Crowd[2];
struct Cell {
    Access write;
    Crowd reads, atomics;
};

struct Region {
    uintptr_t start, size;
    const uint8_t* elements;
    unsigned element_shift;
    bool writable, is_shared;
    Cell* cells;
    unsigned cell_shift;  // Cells start wide, and are split when a narrower access comes.
};

// The asynchronous operations that are under way on a word of shared memory, and the latest of them.
struct Flights {
    Access latest;
    uint16_t reads, writes;
    uint32_t copied_by;  // The pc of the last that wrote.
};

class Sanitizer {
public:
    Ordering ordering;
    Contention contention;
    uintptr_t unset_read_pc;   // The first read of shared memory that its block had not written.
    uintptr_t absent_lane_pc;  // The first shuffle from a lane that took no part in it.
    struct { uintptr_t pc, address; } overhanging_swap;  // The first of a word that lies in part outside its buffer.
    uint32_t proxy_fence_time;  // Of the latest fence.proxy.async, by any thread.

    void begin_launch() {
        shared_base = reinterpret_cast<uintptr_t>(scheduler->indices);
        regions.count = 0, unset_read_pc = absent_lane_pc = proxy_fence_time = 0, pending.size = 0, overhang.thread = 0;
        overhanging_swap = {};
        for (Range array : launch.shared) add({shared_base + array.start, array.size, nullptr, 0, true, true, nullptr, 3});
        first_global = regions.count;
        for (const Buffer& buffer : launch.buffers) {
            const auto elements = reinterpret_cast<const uint8_t*>(buffer.elements);
            add({buffer.start, buffer.size, elements, unsigned(__builtin_ctzll(buffer.element_size)), buffer.writable != 0, false, nullptr, 3});
        }
        ordering.begin_launch();
        contention.begin_launch();
    }

    void end_launch() {
        for (Region& region : regions) free(region.cells);
        free(flights), flights = nullptr;
    }

    // Stacks, constants and the built-in indices are of no interest.
    bool watches(uintptr_t address) const {
        return address - MEMORY_BASE < MEMORY_SIZE || address - shared_base - sizeof(Indices) < launch.shared_span - sizeof(Indices);
    }

    __attribute__((noinline)) void access(uintptr_t address, size_t size, Kind kind, uintptr_t pc, hipdriver::Scope scope) {
        // Most accesses are plain reads, so they get a copy of the code in which the kind is a constant.
        if (kind == READ) check(address, size, READ, pc, hipdriver::GRID);
        else check(address, size, kind, pc, scope);
    }

    void check_alignment(uintptr_t address, size_t alignment, uintptr_t pc) {
        if (watches(address)) report("misaligned", address, alignment, {0, 0, uint32_t(pc - launch.library), READ});
    }

    // Callbacks come before the store itself, so whether it changed anything is known only later.
    void settle_write() {
        if (!pending.size) return;
        if (memcmp(pending.old, reinterpret_cast<void*>(pending.address), pending.size))
            report("race", pending.address, pending.size, pending.now, pending.other);
        pending.size = 0;
    }

    void settle_overhang() {
        if (overhang.thread) report("outside", overhang_address, 4, overhang);
    }

    // An asynchronous read, or write of `data`, begins. Until it ends, its place in shared memory is not to be touched.
    __attribute__((noinline)) void begin_flight(uintptr_t address, size_t size, Kind kind, uintptr_t pc, const void* data = nullptr) {
        if (!watches(address)) return;
        const Access now{ordering.self(), scheduler->clock, uint32_t(pc - launch.library), kind};
        const Region& region = locate(address, size, now);
        if (kind == READ || !region.is_shared) access(address, size, kind, pc, hipdriver::GRID);
        else if (memcmp(data, reinterpret_cast<void*>(address), size)) refuse_conflicts(region, address, size, now);
        if (!region.is_shared) return;
        if (!flights) flights = allocate_zeroed<Flights>(launch.shared_span / 4 + 1);
        if (kind == READ) require_proxy_fence(region, address, size, now);
        for (Flights& word : flights_over(address, size)) {
            if (!ordering.in_this_block(word.latest)) word = {};
            if (kind == WRITE && word.reads) report("in_flight", address, size, now, word.latest);
            word.latest = now;
            if (kind == WRITE) word.copied_by = now.pc;
            ++(kind == WRITE ? word.writes : word.reads);
        }
    }

    // The access is recorded now, so whoever comes next must be ordered after the wait.
    __attribute__((noinline)) void end_flight(uintptr_t address, size_t size, Kind kind, uintptr_t pc) {
        const bool is_shared = watches(address) && address - MEMORY_BASE >= MEMORY_SIZE;
        if (is_shared)
            for (Flights& word : flights_over(address, size)) --(kind == WRITE ? word.writes : word.reads);
        if (!watches(address) || (!is_shared && kind == READ)) return;
        Flights* const all = flights;
        flights = nullptr;  // Another copy to the same place may still be under way.
        access(address, size, kind, pc, hipdriver::GRID);
        flights = all;
    }

private:
    struct Words {
        Flights *first, *after;

        Flights* begin() const { return first; }
        Flights* end() const { return after; }
    };

    Words flights_over(uintptr_t address, size_t size) const {
        return {flights + (address - shared_base) / 4, flights + (address - shared_base + size + 3) / 4};
    }

    __attribute__((noinline)) void refuse_flights(uintptr_t address, size_t size, const Access& now) const {
        for (const Flights& word : flights_over(address, size))
            if ((word.writes || (word.reads && now.kind >= WRITE)) && ordering.in_this_block(word.latest)) report("in_flight", address, size, now, word.latest);
    }

    // Bulk copies and wgmma read shared memory by another path than threads write it, and see it only after a fence.
    void require_proxy_fence(const Region& region, uintptr_t address, size_t size, const Access& now) const {
        for (uintptr_t at = address; at < address + size; at += 1u << region.cell_shift) {
            const Access& write = region.cells[(at - region.start) >> region.cell_shift].write;
            if (write.time >= proxy_fence_time && ordering.in_this_block(write) && write.pc != flights[(at - shared_base) / 4].copied_by)
                report("unfenced", address, size, now, write);
        }
    }

    void refuse_conflicts(const Region& region, uintptr_t address, size_t size, const Access& now) const {
        const uintptr_t offset = address - region.start;
        for (uintptr_t at = offset >> region.cell_shift; region.cells && at <= (offset + size - 1) >> region.cell_shift; ++at) {
            const Cell& cell = region.cells[at];
            const bool is_this_blocks = ordering.in_this_block(cell.write) || ordering.in_this_block(cell.reads[0]);
            const Access* other = is_this_blocks ? conflict(cell, now) : nullptr;
            if (other && ordering.in_this_block(*other)) report("race", address, size, now, *other);
        }
    }

    __attribute__((always_inline)) void check(uintptr_t address, size_t size, Kind kind, uintptr_t pc, hipdriver::Scope scope) {
        contention.restore();
        if (kind >= WRITE) settle_write();
        if (kind == COMPARE_AND_SWAP && overhang.thread == ordering.self() && overhang_address == address) overhang.thread = 0;
        const Access now{ordering.self(), scheduler->clock, uint32_t(pc - launch.library), kind, scope == hipdriver::BLOCK};
        Region& region = locate(address, size, now);
        if (!region.writable) {
            if (kind >= WRITE) report("input", address, size, now);
            return;
        }
        if (flights && region.is_shared) refuse_flights(address, size, now);
        if (uint64_t& first = first_phases[now.pc % SITES]; first < scheduler->first_phase) first = scheduler->phase;
        if (!region.is_shared) contention.before_access(address, size, kind < WRITE && !pending.size, ordering);
        const uintptr_t offset = address - region.start;
        if (size > region.size - offset) size = region.size - offset;
        if (!region.cells || (offset | size) & ((1u << region.cell_shift) - 1)) split_cells(region, offset | size);
        for (uintptr_t at = offset >> region.cell_shift; at <= (offset + size - 1) >> region.cell_shift; ++at)
            visit(region.cells[at], region.is_shared, address, size, now);
    }

    void add(const Region& region) { regions.items[regions.count++] = region; }

    __attribute__((always_inline)) Region& locate(uintptr_t address, size_t size, const Access& now) {
        const bool is_global = address - MEMORY_BASE < MEMORY_SIZE;
        for (size_t at = is_global ? first_global : 0, end = is_global ? regions.count : first_global; at < end; ++at) {
            Region& region = regions.items[at];
            const uintptr_t offset = address - region.start;
            if (offset >= region.size) continue;
            if (size <= region.size - offset && !has_gap(region, offset, size)) return region;
            // A 16-bit atomic is built from a read and a compare-and-swap of the whole word, which may overhang.
            const bool in_word = size == 4 && address % 4 == 0 && region.writable && !(has_gap(region, offset, 1) && has_gap(region, offset + 2, 1));
            if (in_word && now.kind <= VOLATILE_READ) {
                settle_overhang();
                overhang = now, overhang_address = address;
            }
            if (in_word && now.kind == COMPARE_AND_SWAP && is_global && size > region.size - offset && !overhanging_swap.pc)
                overhanging_swap = {now.pc, address};
            if (in_word && (now.kind <= VOLATILE_READ || now.kind == COMPARE_AND_SWAP)) return region;
        }
        report("outside", address, size, now);
    }

    static bool has_gap(const Region& region, uintptr_t offset, size_t size) {
        if (!region.elements) return false;
        for (size_t at = offset >> region.element_shift; at <= (offset + size - 1) >> region.element_shift; ++at)
            if (!region.elements[at]) return true;
        return false;
    }

    __attribute__((noinline)) static void split_cells(Region& region, uintptr_t bits) {
        const unsigned shift = __builtin_ctzll(bits | 1u << region.cell_shift);
        const size_t count = (region.size >> shift) + 1;
        Cell* cells = static_cast<Cell*>(calloc(count, sizeof(Cell)));
        if (!cells) stop("unavailable", "no memory for the sanitizer");
        if (region.cells)
            for (size_t at = 0; at < count; ++at) cells[at] = region.cells[at >> (region.cell_shift - shift)];
        free(region.cells);
        region.cells = cells, region.cell_shift = shift;
    }

    __attribute__((always_inline)) void visit(Cell& cell, bool is_shared, uintptr_t address, size_t size, Access now) {
        const Kind kind = Kind(now.kind);
        const bool writes = kind == WRITE || kind == VOLATILE_WRITE;
        if (is_shared && !ordering.in_this_block(cell.write) && !ordering.in_this_block(cell.atomics[0])) {
            if (!ordering.in_this_block(cell.reads[0])) cell = {};  // An earlier block's history is not this one's.
            if (!writes && !unset_read_pc) unset_read_pc = now.pc;
        }
        const Access* other = conflict(cell, now);
        if (scheduler->met_bare_barrier && !other && is_shared && ordering.is_under_way(cell.write)) other = &cell.write;
        if (other && (!writes || size > sizeof pending.old)) report("race", address, size, now, *other);
        if (other && !pending.size) {
            pending = {address, size, now, *other, {}};
            memcpy(pending.old, reinterpret_cast<void*>(address), size);
        }
        if (other && cell.write.thread) now.kind = SAME_VALUE_WRITE;
        if (writes) cell.write = now;
        else join(kind <= VOLATILE_READ ? cell.reads : cell.atomics, now);
    }

    __attribute__((always_inline)) const Access* conflict(const Cell& cell, const Access& now) const {
        const bool reads = now.kind <= VOLATILE_READ, is_atomic = now.kind >= ATOMIC;
        if (!(reads && cell.write.kind == SAME_VALUE_WRITE) && is_unordered(cell.write, now)) return &cell.write;
        // A plain read may begin a compare-and-swap loop, and a volatile one may watch a flag.
        const auto tolerate = [](const Access& read, const Access& atomic) { return read.kind == VOLATILE_READ || atomic.kind == COMPARE_AND_SWAP; };
        if (!reads)
            for (const Access& read : cell.reads)
                if (!(is_atomic && tolerate(read, now)) && is_unordered(read, now)) return &read;
        if (cell.atomics[0].thread)
            for (const Access& atomic : cell.atomics) {
                const bool is_out_of_scope = (now.is_block_scoped || atomic.is_block_scoped) && !ordering.in_this_block(atomic);
                const bool clashes = is_atomic ? is_out_of_scope : !(reads && tolerate(now, atomic));
                if (clashes && is_unordered(atomic, now)) return &atomic;
            }
        return nullptr;
    }

    bool is_unordered(const Access& earlier, const Access& now) const {
        if (ordering.is_before(earlier)) return false;
        const auto is_volatile = [](const Access& access) { return access.kind == VOLATILE_READ || access.kind == VOLATILE_WRITE; };
        return !((is_volatile(earlier) || is_volatile(now)) && ordering.in_one_wave(earlier.thread, now.thread));
    }

    __attribute__((always_inline)) void join(Crowd& crowd, const Access& now) const {
        if (ordering.is_before(crowd[0])) crowd[0] = now;
        else if (ordering.is_before(crowd[1]) || ordering.in_one_wave(crowd[0].thread, crowd[1].thread)) crowd[1] = now;
    }

    [[noreturn]] __attribute__((noinline)) void report(const char* event, uintptr_t address, size_t size, Access now, Access other = {}) const {
        const bool is_shared = address - MEMORY_BASE >= MEMORY_SIZE;
        const unsigned threads = scheduler->threads, rank = other.thread ? other.thread - 1 : 0;
        if (now.thread) scheduler->current = &scheduler->fibers[(now.thread - 1) % threads];
        const long barrier_pc = scheduler->barrier_pc ? long(scheduler->barrier_pc - launch.library) : -1;
        char more[512];
        snprintf(more, sizeof more,
                 R"(, "%s": %lu, "size": %zu, "kind": %u, "barrier_pc": %ld, "ran_before": %d, )"
                 R"("other": {"block": %u, "thread": %u, "pc": %d, "kind": %u, "ran_before": %d, "is_before_barrier": %d})",
                 is_shared ? "shared" : "address", is_shared ? address - shared_base : address, size, unsigned(now.kind),
                 barrier_pc, ran_before_barrier(now), rank / threads, rank % threads, int(other.pc), unsigned(other.kind),
                 ran_before_barrier(other), other.time < scheduler->barrier_time);
        accuse(event, launch.library + now.pc, more);
    }

    // Whether the block had already run this access's instruction before its last barrier.
    bool ran_before_barrier(const Access& access) const {
        const uint64_t first = first_phases[access.pc % SITES];
        return first >= scheduler->first_phase && first < scheduler->phase;
    }

    static constexpr size_t SITES = 1 << 18;
    uint64_t first_phases[SITES];  // For each instruction, the phase in which the block first ran it. Only for reports.

    Flights* flights;  // For each word of shared memory. Null until something asynchronous begins.
    List<Region> regions;
    size_t first_global;
    uintptr_t shared_base;
    struct {
        uintptr_t address;
        size_t size;
        Access now, other;
        char old[64];
    } pending;
    Access overhang;
    uintptr_t overhang_address;
};

inline Sanitizer sanitizer;

inline void settle_accesses() {
    sanitizer.contention.restore();
    sanitizer.settle_write();
}

}  // namespace emulator
