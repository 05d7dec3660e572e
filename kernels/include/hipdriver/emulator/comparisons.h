// What each comparison in a library has been given. driver/devices/code_map.py reads the records.
//
// The emulator keeps these for kernels, and the recorder for a launcher's host code.
#pragma once

#include <stdint.h>
#include <string.h>

// The hooks of -fsanitize-coverage=trace-cmp: each one's name and type, the method that takes it, and the type it gets.
#define HIPDRIVER_INTEGER_HOOKS(HOOK, size, bits) \
    HOOK(cmp##size, uint##bits##_t, integers, int##bits##_t) HOOK(const_cmp##size, uint##bits##_t, integers, int##bits##_t)
#define HIPDRIVER_COMPARISON_HOOKS(HOOK)                                      \
    HIPDRIVER_INTEGER_HOOKS(HOOK, 1, 8) HIPDRIVER_INTEGER_HOOKS(HOOK, 2, 16)  \
    HIPDRIVER_INTEGER_HOOKS(HOOK, 4, 32) HIPDRIVER_INTEGER_HOOKS(HOOK, 8, 64) \
    HOOK(cmpf, float, reals, float) HOOK(cmpd, double, reals, double)

namespace hipdriver {

struct Comparison {
    uint32_t offset;  // Within the library.
    uint16_t label;   // Which case, if it is a switch.
    bool is_real, was_equal;
    double lowest[2], highest[2];  // The operands where the left one less the right one was lowest, and highest.
};

class Comparisons {
public:
    Comparison items[1 << 13];
    unsigned count;

    void clear() {
        if (count) memset(numbers, 0, sizeof numbers);
        count = 0;
    }

    // The compiler does not say whether integers have a sign. With one, `unsigned(x - 5) < 3` grows steadily with x.
    void integers(uint32_t offset, int64_t left, int64_t right, uint16_t label = 0) { note(offset, label, false, left, right); }

    void reals(uint32_t offset, double left, double right) {
        if (__builtin_isfinite(left - right)) note(offset, 0, true, left, right);
    }

    // `cases` has their number, the bits of the value, and then each case.
    void cases(uint32_t offset, uint64_t value, const uint64_t* cases) {
        const unsigned unused = 64 - cases[1];
        for (uint64_t at = 0; at < cases[0] && at < MOST_CASES; ++at)
            integers(offset, int64_t(value << unused) >> unused, int64_t(cases[2 + at] << unused) >> unused, at);
    }

private:
    static constexpr unsigned CAPACITY = sizeof items / sizeof items[0], PLACES = 2 * CAPACITY, MOST_CASES = 64;

    uint16_t numbers[PLACES];  // A hash table of positions in `items`, from 1.

    void note(uint32_t offset, uint16_t label, bool is_real, double left, double right) {
        unsigned at = (offset + 257 * label) % PLACES;
        for (; numbers[at]; at = (at + 1) % PLACES) {
            Comparison& known = items[numbers[at] - 1];
            if (known.offset != offset || known.label != label) continue;
            known.was_equal |= left == right;
            if (left - right < known.lowest[0] - known.lowest[1]) known.lowest[0] = left, known.lowest[1] = right;
            if (left - right > known.highest[0] - known.highest[1]) known.highest[0] = left, known.highest[1] = right;
            return;
        }
        if (count == CAPACITY) return;
        items[count] = {offset, label, is_real, left == right, {left, right}, {left, right}};
        numbers[at] = ++count;
    }
};

}  // namespace hipdriver
