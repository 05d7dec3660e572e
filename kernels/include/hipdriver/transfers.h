// A launcher's memsets and copies, as kernels. So they are guarded, sanitized and timed as its other launches are.
#pragma once

namespace hipdriver {

// `Word` is as wide as the addresses and the sizes allow. With no source, each row gets the pattern, over and over.
template <typename Word>
__global__ void transfer(char* to, size_t to_pitch, const char* from, size_t from_pitch, size_t width, size_t height, uint64_t pattern) {
    const size_t first = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * sizeof(Word);
    const size_t step = size_t(gridDim.x) * blockDim.x * sizeof(Word);
    for (size_t row = blockIdx.y; row < height; row += gridDim.y) {
        for (size_t at = first; at < width; at += step) {
            const Word word = from ? *reinterpret_cast<const Word*>(from + row * from_pitch + at) : Word(pattern >> at % 8 * 8);
            *reinterpret_cast<Word*>(to + row * to_pitch + at) = word;
        }
    }
}

}  // namespace hipdriver
