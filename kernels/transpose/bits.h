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

template <typename T> __device__ inline T element(const Words<sizeof(T)>& words, int at) {
    if constexpr (sizeof(T) >= 4) return words.at[at];
    else return T(words.at[at * sizeof(T) / 4] >> at * sizeof(T) % 4 * 8);
}

// 16 bytes of elements that lie `step` apart. Those from `count` on are 0.
template <typename T> __device__ inline Words<sizeof(T)> gather(const T* from, unsigned step, int count) {
    Words<sizeof(T)> words{};
#pragma unroll
    for (int at = 0; at < 16 / sizeof(T); ++at) {
        if (at >= count) continue;
        if constexpr (sizeof(T) >= 4) words.at[at] = from[at * step];
        else words.at[at * sizeof(T) / 4] |= uint32_t(from[at * step]) << at * sizeof(T) % 4 * 8;
    }
    return words;
}

template <typename T> __device__ inline void scatter(T* to, unsigned step, int count, const Words<sizeof(T)>& words) {
#pragma unroll
    for (int at = 0; at < 16 / sizeof(T); ++at)
        if (at < count) to[at * step] = element<T>(words, at);
}

struct Corner { Size z, top, left; };

// Of this block's tile. Blocks go along the shorter side first, so that those in flight read and write whole pages.
__device__ inline Corner place_corner(unsigned down, unsigned across, int height, int width) {
    const unsigned z = blockIdx.x / (down * across), within = blockIdx.x - z * down * across, shorter = min(down, across);
    const unsigned slow = within / shorter, fast = within - slow * shorter;
    return {z, Size(down <= across ? fast : slow) * height, Size(down <= across ? slow : fast) * width};
}
