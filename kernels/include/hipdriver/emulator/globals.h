// A copy of each library's global variables as they were when it was loaded, so that they can be put back.
#pragma once

#include <link.h>
#include <string.h>

#include "launch.h"

namespace emulator {

class Globals {
public:
    // The first call for a library makes the copy, so it must come before the library's first launch.
    static const Globals& of(uintptr_t library) {
        static Globals* known;
        for (const Globals* each = known; each; each = each->next)
            if (each->library == library) return *each;
        Globals* added = static_cast<Globals*>(allocate(sizeof(Globals)));
        added->library = library;
        added->next = known;
        dl_iterate_phdr(find_writable_part, added);
        added->initial = allocate(added->size + 1);
        memcpy(added->initial, added->start, added->size);
        return *(known = added);
    }

    void reset() const { memcpy(start, initial, size); }

private:
    static void* allocate(size_t size) {
        void* memory = calloc(1, size);
        if (!memory) stop("unavailable", "no memory for the kernel's global variables");
        return memory;
    }

    // The variables are in the last writable segment, after the part that the loader has made read-only.
    static int find_writable_part(dl_phdr_info* info, size_t, void* context) {
        Globals& globals = *static_cast<Globals*>(context);
        if (info->dlpi_addr != globals.library) return 0;
        uintptr_t first = 0, end = 0, read_only_end = 0;
        for (int at = 0; at < info->dlpi_phnum; ++at) {
            const auto& segment = info->dlpi_phdr[at];
            if (segment.p_type == PT_GNU_RELRO) read_only_end = segment.p_vaddr + segment.p_memsz;
            if (segment.p_type == PT_LOAD && segment.p_flags & PF_W) {
                first = segment.p_vaddr;
                end = first + segment.p_memsz;
            }
        }
        if (first < read_only_end) first = read_only_end;
        globals.start = reinterpret_cast<void*>(info->dlpi_addr + first);
        globals.size = end > first ? end - first : 0;
        return 1;
    }

    uintptr_t library;
    void *start, *initial;
    size_t size;
    Globals* next;
};

}  // namespace emulator
