// A transpose only moves bits, so types of one size share their code, and no float ever passes through arithmetic.
#pragma once

#include <hipdriver/kit.h>

using namespace kit;

template <int BYTES>
using Bits = std::conditional_t<BYTES == 1, uint8_t, std::conditional_t<BYTES == 2, uint16_t,
             std::conditional_t<BYTES == 4, uint32_t, std::conditional_t<BYTES == 8, uint64_t, Pack<uint64_t>>>>>;
