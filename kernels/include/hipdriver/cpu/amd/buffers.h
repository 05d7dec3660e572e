// AMD's loads and stores through a buffer resource, which checks their range: outside it, a load gives 0 and a store
// does nothing. Each 32-bit word is checked by itself. The sanitizer sees the accesses that do take place.
#pragma once

namespace hipdriver::amd {

// The hardware's descriptor.
struct Resource {
    uint64_t base : 48, stride : 16;
    uint32_t bytes, flags;
};

// Returns where `size` bytes of the buffer lie, or null if they are out of its range.
HIPDRIVER_INLINE char* locate(Resource resource, uint64_t offset, uint32_t scalar_offset, int size) {
    if (resource.stride) hipdriver_unemulated("a buffer resource with a stride");
#if defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
    constexpr int RAW_RANGE = 3;
    if ((resource.flags >> 28 & 3) != RAW_RANGE) hipdriver_unemulated("a buffer resource whose OOB_SELECT is not 3");
#elif defined(__GFX9__)
    if ((resource.flags >> 15 & 15) == 0) hipdriver_unemulated("a buffer resource whose DATA_FORMAT is 0");
#endif
    if (offset + size > resource.bytes) return nullptr;
    // Whether the scalar offset counts in the check differs between AMD's documents, and between its GPUs.
    if (offset + scalar_offset + size > resource.bytes) hipdriver_unemulated("a buffer access that only its scalar offset puts out of range");
    return reinterpret_cast<char*>(resource.base + offset + scalar_offset);
}

template <typename T, int BYTES = sizeof(T), typename Descriptor> HIPDRIVER_INLINE T buffer_load(Descriptor descriptor, uint32_t offset, uint32_t scalar_offset, int = 0) {
    constexpr int PART = BYTES < 4 ? BYTES : 4;
    struct { char at[sizeof(T)]; } loaded = {};
    for (int first = 0; first < BYTES; first += PART)
        if (const char* from = locate(bit_cast<Resource>(descriptor), uint64_t(offset) + first, scalar_offset, PART)) memcpy(loaded.at + first, from, PART);
    return bit_cast<T>(loaded);
}

template <typename T, int BYTES = sizeof(T), typename Descriptor> HIPDRIVER_INLINE void buffer_store(T value, Descriptor descriptor, uint32_t offset, uint32_t scalar_offset, int = 0) {
    constexpr int PART = BYTES < 4 ? BYTES : 4;
    for (int first = 0; first < BYTES; first += PART)
        if (char* to = locate(bit_cast<Resource>(descriptor), uint64_t(offset) + first, scalar_offset, PART)) memcpy(to, reinterpret_cast<const char*>(&value) + first, PART);
}

template <typename T, typename Descriptor> HIPDRIVER_INLINE T buffer_add(T value, Descriptor descriptor, uint32_t offset, uint32_t scalar_offset, int = 0) {
    char* to = locate(bit_cast<Resource>(descriptor), offset, scalar_offset, sizeof(T));
    return to ? atomicAdd(reinterpret_cast<T*>(to), value) : 0;
}

#ifdef __clang__
typedef unsigned ThreeWords __attribute__((ext_vector_type(3)));
#else
typedef Vector<unsigned, 4> ThreeWords;  // A vector of three takes the room of four.
#endif

}  // namespace hipdriver::amd

typedef hipdriver::amd::Resource __amdgpu_buffer_rsrc_t;

HIPDRIVER_BUILTIN __amdgpu_buffer_rsrc_t __builtin_amdgcn_make_buffer_rsrc(const void* base, short stride, uint32_t bytes, uint32_t flags) {
    return {reinterpret_cast<uint64_t>(base), uint16_t(stride), bytes, flags};
}

#define HIPDRIVER_BUFFER_ACCESS(bits, ...)                                                                                             \
    HIPDRIVER_BUILTIN __VA_ARGS__ __builtin_amdgcn_raw_buffer_load_b##bits(__amdgpu_buffer_rsrc_t resource, int offset, int scalar_offset, int) { \
        return hipdriver::amd::buffer_load<__VA_ARGS__, bits / 8>(resource, offset, scalar_offset);                                    \
    }                                                                                                                                  \
    template <typename T = __VA_ARGS__>                                                                                                \
    HIPDRIVER_INLINE void __builtin_amdgcn_raw_buffer_store_b##bits(T value, __amdgpu_buffer_rsrc_t resource, int offset, int scalar_offset, int) { \
        hipdriver::amd::buffer_store<__VA_ARGS__, bits / 8>((__VA_ARGS__)value, resource, offset, scalar_offset);                      \
    }
HIPDRIVER_BUFFER_ACCESS(8, uint8_t)
HIPDRIVER_BUFFER_ACCESS(16, uint16_t)
HIPDRIVER_BUFFER_ACCESS(32, uint32_t)
HIPDRIVER_BUFFER_ACCESS(64, hipdriver::amd::Vector<unsigned, 2>)
HIPDRIVER_BUFFER_ACCESS(96, hipdriver::amd::ThreeWords)
HIPDRIVER_BUFFER_ACCESS(128, hipdriver::amd::Vector<unsigned, 4>)
#undef HIPDRIVER_BUFFER_ACCESS
