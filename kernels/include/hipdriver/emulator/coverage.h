// Which code a sanitized launch reaches, and what it compares there. driver/devices/code_map.py finds the lines.
#pragma once

#include "comparisons.h"
#include "growing.h"

namespace emulator {

inline class Coverage {
public:
    hipdriver::Comparisons comparisons;
    bool is_reached[1 << 26];  // By offset within the library.

    static bool is_wanted() { return launch.mode == SANITIZE && launch.trace == UNTRACED; }

    void begin_launch() {
        for (uint32_t offset : offsets) is_reached[offset] = false;
        offsets.count = 0;
        comparisons.clear();
    }

    void reach(uintptr_t pc) {
        const uintptr_t offset = pc - launch.library;
        if (offset >= sizeof is_reached || is_reached[offset]) return;
        is_reached[offset] = true;
        offsets.add(offset);
    }

    // This comes before the launch's last reply, however it ends.
    void send() const {
        if (!is_wanted()) return;
        send("reached", offsets.items, offsets.count * sizeof offsets.items[0]);
        send("compared", comparisons.items, comparisons.count * sizeof comparisons.items[0]);
    }

private:
    Growing<uint32_t> offsets;

    // In pieces, since only a short line is sure not to be mixed with the watchdog's.
    static void send(const char* key, const void* data, size_t size) {
        constexpr size_t PIECE = 448;
        const auto* bytes = static_cast<const unsigned char*>(data);
        for (size_t start = 0; start < size; start += PIECE) {
            char digits[2 * PIECE + 1], *next = digits;
            for (size_t at = start; at < size && at < start + PIECE; ++at) {
                *next++ = "0123456789abcdef"[bytes[at] >> 4];
                *next++ = "0123456789abcdef"[bytes[at] & 15];
            }
            *next = 0;
            reply(R"({"event": "piece", "key": "%s", "hex": "%s"})", key, digits);
        }
    }
} coverage;

}  // namespace emulator
