// Runs a launch's blocks in an order of its own, as a GPU with room for a few of them might.
//
// Blocks become resident in the order of their numbers, and any resident one may run. So a block may wait for one with a
// lower number, or for one that has taken an earlier ticket, but it cannot count on that one being ahead of it.
#pragma once

#include "barriers.h"
#include "interleaving.h"

namespace emulator {

class Residents {
public:
    // `admitted` counts the blocks that have become resident.
    void run(uint64_t blocks, uint64_t& admitted) {
        interleaving.begin_launch();
        const bool newest_first = interleaving.draw(2);  // The first few blocks then run last of all.
        count = rotation = 0;
        for (bool was_suspended = false;;) {
            for (; count < ROOM && admitted < blocks; __atomic_store_n(&admitted, admitted + 1, __ATOMIC_RELAXED))
                residents[count++] = {admitted, nullptr};
            if (!count) return;
            if (was_suspended) chosen = after_suspension();
            else chosen = newest_first ? count - 1 : interleaving.draw(count);
            was_suspended = !take_turn(residents[chosen]);
            if (!was_suspended) memmove(residents + chosen, residents + chosen + 1, (--count - chosen) * sizeof(Resident));
        }
    }

private:
    static constexpr unsigned ROOM = RESIDENT_BLOCKS;

    // All that a suspended block needs to go on. Its threads' stacks stay where they are.
    struct Image {
        char* bytes;
        size_t capacity;
        Asynchrony* asynchrony;
    };

    struct Resident {
        uint64_t block;
        Image* image;  // Null until it is suspended.
    };

    // A block that waits most likely does so for the oldest. If that waits too, all the others take turns.
    unsigned after_suspension() {
        if (count == 1) return 0;
        if (!interleaving.block_waits) return (chosen + 1 + interleaving.draw(count - 1)) % count;
        return chosen ? 0 : 1 + rotation++ % (count - 1);
    }

    // Returns whether the block has finished.
    bool take_turn(Resident& resident) {
        interleaving.begin_turn();
        if (resident.image) restore(resident), scheduler->resume_block();
        else scheduler->run_block(resident.block);
        if (!scheduler->is_suspended) return true;
        save(resident);
        return false;
    }

    template <typename Visit> static void each_part(Visit visit) {
        visit(static_cast<BlockState*>(scheduler), sizeof(BlockState));
        visit(scheduler->fibers, scheduler->threads * sizeof(Fiber));
        visit(scheduler->indices, sizeof(Indices));
        for (Range array : launch.shared) visit(reinterpret_cast<char*>(scheduler->indices) + array.start, array.size);
        if (launch.trace) visit(scheduler->repetition->calls, scheduler->threads * sizeof(Repetition::CallStack));
    }

    void save(Resident& resident) {
        Image& image = *(resident.image = spare_images.count ? spare_images.items[--spare_images.count] : allocate_zeroed<Image>());
        size_t needed = 0;
        each_part([&](void*, size_t size) { needed += size; });
        if (needed > image.capacity) free(image.bytes), image.bytes = allocate_zeroed<char>(image.capacity = needed);
        char* to = image.bytes;
        each_part([&](void* part, size_t size) { memcpy(to, part, size), to += size; });
        exchange_asynchrony(image);

        scheduler->forget_block();
        if (launch.trace) memset(scheduler->repetition->calls, 0, scheduler->threads * sizeof(Repetition::CallStack));
    }

    void restore(Resident& resident) {
        const char* from = resident.image->bytes;
        each_part([&](void* part, size_t size) { memcpy(part, from, size), from += size; });
        exchange_asynchrony(*resident.image);
        spare_images.add(resident.image);
    }

    static void exchange_asynchrony(Image& image) {
        Asynchrony* const kept = image.asynchrony;
        image.asynchrony = asynchrony, asynchrony = kept;
    }

    Resident residents[ROOM];  // The oldest first.
    unsigned count, chosen, rotation;
    Growing<Image*> spare_images;
};

inline Residents residents;

}  // namespace emulator
