// Makes a compare-and-swap fail as it would on a GPU, although the sanitizer runs one block at a time.
//
// A read that nothing orders after another thread's swap might have come before it. So the first such read is shown
// the old value, which is put in memory until the next access.
#pragma once

#include "ordering.h"

namespace emulator {

class Contention {
public:
    void begin_launch() {
        if (is_used) memset(swaps, 0, sizeof swaps);
        is_used = false, shown.size = 0;
    }

    void before_swap(uintptr_t address, size_t size, const Ordering& ordering) {
        swaps[slot(address)] = {present(address, size), {ordering.self(), scheduler->clock}};
        is_used = true;
    }

    // Whatever the access, the word has then been seen or changed, and no later read may go back behind that.
    void before_access(uintptr_t address, size_t size, bool reads, const Ordering& ordering) {
        if (!is_used) return;
        Swap& swap = swaps[slot(address)];
        if (reads && swap.before.address == address && swap.before.size == size && !ordering.is_before(swap.access)) {
            shown = present(address, size);
            put(swap.before);
        }
        swap.before.size = 0;
    }

    void restore() {
        if (shown.size) put(shown), shown.size = 0;
    }

private:
    struct Word { uintptr_t address; size_t size; uint64_t bits; };
    struct Swap { Word before; Access access; };

    static Word present(uintptr_t address, size_t size) {
        Word word{address, size, 0};
        memcpy(&word.bits, reinterpret_cast<void*>(address), size);
        return word;
    }

    static void put(const Word& word) { memcpy(reinterpret_cast<void*>(word.address), &word.bits, word.size); }

    Swap swaps[SLOTS];  // The latest for each address, until another takes its slot.
    Word shown;         // What truly stands where an old value is shown.
    bool is_used;
};

}  // namespace emulator
