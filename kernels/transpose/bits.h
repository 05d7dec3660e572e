// A transpose only moves bits, so types of one size share their code, and no float ever passes through arithmetic.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

template <int BYTES>
using Bits = std::conditional_t<BYTES == 1, uint8_t, std::conditional_t<BYTES == 2, uint16_t,
             std::conditional_t<BYTES == 4, uint32_t, std::conditional_t<BYTES == 8, uint64_t, Pack<uint64_t>>>>>;

// Types narrower than a register move several to a word, which spares taking them apart.
template <int BYTES> using Word = Bits<(BYTES < 4 ? 4 : BYTES)>;
template <int BYTES> using Words = Pack<Word<BYTES>>;

// Bytes that the cache and memory move as one. A write to a part of a sector costs more than a write to all of it.
constexpr int SECTOR = 32;

template <typename T> __device__ __forceinline__ T element_of(Word<sizeof(T)> word, int at) {
    if constexpr (sizeof(T) >= 4) return word;
    else return T(word >> at * sizeof(T) * 8);
}

// The word whose elements are read(0), read(1) and so on.
template <typename T, typename Read> __device__ __forceinline__ Word<sizeof(T)> word_of(Read read) {
    if constexpr (sizeof(T) >= 4) return read(0);
    else if constexpr (sizeof(T) == 2) return __byte_perm(read(0), read(1), 0x5410);
    else return __byte_perm(__byte_perm(read(0), read(1), 0x40), __byte_perm(read(2), read(3), 0x40), 0x5410);
}

// The pack whose elements are read(0), read(1) and so on.
template <typename T, typename Read> __device__ __forceinline__ Words<sizeof(T)> gather(Read read) {
    Words<sizeof(T)> words{};
#pragma unroll
    for (int at = 0; at < 16 / sizeof(T); ++at) {
        if constexpr (sizeof(T) >= 4) words.at[at] = read(at);
        else words.at[at * sizeof(T) / 4] |= uint32_t(read(at)) << at * sizeof(T) % 4 * 8;
    }
    return words;
}

// write(at, element) for each element of the pack.
template <typename T, typename Write> __device__ __forceinline__ void scatter(const Words<sizeof(T)>& words, Write write) {
#pragma unroll
    for (int at = 0; at < 16 / sizeof(T); ++at) {
        if constexpr (sizeof(T) >= 4) write(at, words.at[at]);
        else write(at, T(words.at[at * sizeof(T) / 4] >> at * sizeof(T) % 4 * 8));
    }
}

// The aligned pack at `from`, where only `left` elements remain before the buffer ends.
template <typename T> __device__ __forceinline__ Words<sizeof(T)> load_up_to(const T* from, Size left) {
    if (left >= Size(16 / sizeof(T))) return Words<sizeof(T)>(*reinterpret_cast<const Words<sizeof(T)>*>(from));
    return gather<T>([&](int at) { return at < left ? from[at] : T{}; });
}

// A plain store would be split into four for 2-byte types.
template <typename T> __device__ inline void store_words(T* to, const Words<sizeof(T)>& words) {
    __stwb(reinterpret_cast<uint4*>(to), hipdriver::bit_cast<uint4>(words));
}

// Returns top / bottom, given cdiv(2^31, bottom). It is exact while top * bottom < 2^31.
__device__ inline unsigned divide(unsigned top, unsigned reciprocal) { return __umulhi(2 * top, reciprocal); }

struct Corner { Size z, top, left; };

// Of this block's tile. Blocks go along the shorter side first, so that those in flight read and write whole pages.
__device__ inline Corner place_corner(unsigned down, unsigned across, int height, int width) {
    const unsigned z = blockIdx.x / (down * across), within = blockIdx.x - z * down * across, shorter = min(down, across);
    const unsigned slow = within / shorter, fast = within - slow * shorter;
    return {z, Size(down <= across ? fast : slow) * height, Size(down <= across ? slow : fast) * width};
}
