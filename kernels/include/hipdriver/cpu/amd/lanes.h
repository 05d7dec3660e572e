// AMD's instructions that move values between the lanes of a wave, and those that tell which lanes are there.
#pragma once

namespace hipdriver::amd {

constexpr int NO_LANE = -1;
constexpr int ROW = 16;  // Lanes.

// Replaces `bits` by those of lane `source`. Returns false, and leaves 0, if there is no such lane or it takes no part.
HIPDRIVER_INLINE bool fetch(uint64_t& bits, int source, int line) {
    unsigned long long value = bits;
    const bool is_there = hipdriver_fetch_lane(line, &value, source == NO_LANE ? __lane_id() : source) == PRESENT && source != NO_LANE;
    bits = is_there ? value : 0;
    return is_there;
}

template <typename T> HIPDRIVER_INLINE T fetch_or_zero(T value, int source, int line) {
    uint64_t bits = to_bits(value);
    fetch(bits, source, line);
    return from_bits<T>(bits);
}

// The hardware can read the register of a lane that is on another branch. A fiber's registers are out of reach.
template <typename T> HIPDRIVER_INLINE T fetch_even_if_inactive(T value, int source, int line) {
    unsigned long long bits = to_bits(value);
    if (hipdriver_fetch_lane(line, &bits, source) == ELSEWHERE) hipdriver_unemulated("a read from a lane that is on another branch");
    return from_bits<T>(bits);
}

// The lane that `lane` reads under a DPP control.
HIPDRIVER_INLINE int dpp_source(int lane, int control) {
    const int row = lane & -ROW, column = lane % ROW, by = control % ROW;
    if (control < 0x100) return (lane & -4) + (control >> 2 * (lane % 4) & 3);  // quad_perm
    switch (control - by) {
        case 0x100: return column + by < ROW ? lane + by : NO_LANE;  // row_shl
        case 0x110: return column >= by ? lane - by : NO_LANE;       // row_shr
        case 0x120: return row + (column + ROW - by) % ROW;          // row_ror
        case 0x150: return row + by;                                 // row_share, or row_newbcast
        case 0x160: return lane ^ by;                                // row_xmask
    }
    if (control == 0x140) return lane ^ 15;  // row_mirror
    if (control == 0x141) return lane ^ 7;   // row_half_mirror
    if (warpSize == 64) {
        switch (control) {
            case 0x130: return lane < 63 ? lane + 1 : NO_LANE;  // wave_shl
            case 0x134: return (lane + 1) % 64;                 // wave_rol
            case 0x138: return lane > 0 ? lane - 1 : NO_LANE;   // wave_shr
            case 0x13c: return (lane + 63) % 64;                // wave_ror
            case 0x142: return row > 0 ? row - 1 : NO_LANE;     // row_bcast:15
            case 0x143: return lane >= 32 ? 31 : NO_LANE;       // row_bcast:31
        }
    }
    hipdriver_unemulated("a DPP control that waves of this size do not have");
}

// Replaces `bits` by the operand that DPP supplies. Returns whether this lane then writes its result.
HIPDRIVER_INLINE bool dpp(uint64_t& bits, int control, int row_mask, int bank_mask, bool zero_if_missing, int line) {
    const int lane = __lane_id();
    const bool is_there = fetch(bits, dpp_source(lane, control), line);
    const bool is_enabled = (row_mask >> lane / ROW & 1) && (bank_mask >> lane % ROW / 4 & 1);
    return is_enabled && (is_there || zero_if_missing);
}

// The lane that `lane` reads under a pattern of ds_swizzle, which keeps within 32 lanes.
HIPDRIVER_INLINE int swizzle_source(int lane, int pattern) {
    const int low = pattern & 31, middle = pattern >> 5 & 31, high = pattern >> 10 & 31;
    if (pattern >= 0xe000) hipdriver_unemulated("ds_swizzle's FFT mode");
    if (pattern >= 0xc000) return (lane & (32 | low)) | ((high & 1 ? lane - middle : lane + middle) & ~low & 31);
    if (pattern >= 0x8000) return dpp_source(lane, pattern & 0xff);
    return (lane & 32) | (((lane & low) | middle) ^ high);
}

// Each lane of a row picks a lane, of its own row or of the neighbouring one, with four bits of the selectors.
template <typename T>
HIPDRIVER_INLINE T permute_row(T old, T value, uint32_t low, uint32_t high, bool fetch_inactive, bool zero_if_missing, int across, int line) {
    const int lane = __lane_id(), source = ((lane & -ROW) ^ across) + ((uint64_t(high) << 32 | low) >> 4 * (lane % ROW) & 15);
    if (fetch_inactive) return fetch_even_if_inactive(value, source, line);
    uint64_t bits = to_bits(value);
    return fetch(bits, source, line) || zero_if_missing ? from_bits<T>(bits) : old;
}

// Exchanges the odd groups of `group` lanes in `first` with the even ones in `second`.
HIPDRIVER_INLINE Vector<unsigned, 2> swap_groups(unsigned first, unsigned second, int group, int line) {
    const bool is_odd = __lane_id() & group;
    uint64_t bits = is_odd ? first : second;
    if (!fetch(bits, __lane_id() ^ group, line)) hipdriver_unemulated("a permlane swap in which some lanes take no part");
    return is_odd ? Vector<unsigned, 2>{unsigned(bits), second} : Vector<unsigned, 2>{first, unsigned(bits)};
}

}  // namespace hipdriver::amd

template <typename Old, typename T>
HIPDRIVER_INLINE T __builtin_amdgcn_update_dpp(Old old, T value, int control, int row_mask, int bank_mask, bool bound_ctrl, HIPDRIVER_LINE) {
    uint64_t bits = hipdriver::amd::to_bits(value);
    return hipdriver::amd::dpp(bits, control, row_mask, bank_mask, bound_ctrl, line) ? hipdriver::amd::from_bits<T>(bits) : T(old);
}
template <typename T> HIPDRIVER_INLINE T __builtin_amdgcn_mov_dpp(T value, int control, int row_mask, int bank_mask, bool bound_ctrl, HIPDRIVER_LINE) {
    const T unset = hipdriver::amd::from_bits<T>(hipdriver::amd::UNSET * 0x100000001);
    return __builtin_amdgcn_update_dpp(unset, value, control, row_mask, bank_mask, bound_ctrl, line);
}
HIPDRIVER_BUILTIN int __builtin_amdgcn_ds_swizzle(int value, int pattern, HIPDRIVER_LINE) {
    return hipdriver::amd::fetch_or_zero(value, hipdriver::amd::swizzle_source(__lane_id(), pattern & 0xffff), line);
}
HIPDRIVER_BUILTIN int __builtin_amdgcn_ds_bpermute(int address, int value, HIPDRIVER_LINE) {
    return hipdriver::amd::fetch_or_zero(value, address >> 2 & (warpSize - 1), line);
}
// Each lane sends its value to another. The highest sender wins, and a lane that is sent nothing gets 0.
HIPDRIVER_BUILTIN int __builtin_amdgcn_ds_permute(int address, int value, HIPDRIVER_LINE) {
    int received = 0;
    for (int sender = 0; sender < warpSize; ++sender) {
        uint64_t letter = uint64_t(address >> 2 & (warpSize - 1)) << 32 | unsigned(value);
        if (hipdriver::amd::fetch(letter, sender, line) && letter >> 32 == __lane_id()) received = int(letter);
    }
    return received;
}

template <typename T> HIPDRIVER_INLINE T __builtin_amdgcn_readlane(T value, int lane, HIPDRIVER_LINE) {
    return hipdriver::amd::fetch_even_if_inactive(value, lane & (warpSize - 1), line);
}
template <typename T> HIPDRIVER_INLINE T __builtin_amdgcn_readfirstlane(T value, HIPDRIVER_LINE) {
    return __shfl(value, __builtin_ctzll(__ballot(1, line)), warpSize, line);
}
template <typename T> HIPDRIVER_INLINE T __builtin_amdgcn_writelane(hipdriver::Same<T> value, int lane, T old) {
    return __lane_id() == (lane & (warpSize - 1)) ? value : old;
}

#if HIPDRIVER_WAVE == 32
template <typename Old, typename T>
HIPDRIVER_INLINE T __builtin_amdgcn_permlane16(Old old, T value, unsigned low, unsigned high, bool fetch_inactive, bool bound_ctrl, HIPDRIVER_LINE) {
    return hipdriver::amd::permute_row(T(old), value, low, high, fetch_inactive, bound_ctrl, 0, line);
}
template <typename Old, typename T>
HIPDRIVER_INLINE T __builtin_amdgcn_permlanex16(Old old, T value, unsigned low, unsigned high, bool fetch_inactive, bool bound_ctrl, HIPDRIVER_LINE) {
    return hipdriver::amd::permute_row(T(old), value, low, high, fetch_inactive, bound_ctrl, 16, line);
}
// It exchanges the halves of a wave of 64, and does nothing in one of 32.
template <typename T> HIPDRIVER_INLINE T __builtin_amdgcn_permlane64(T value) { return value; }
template <typename T> HIPDRIVER_INLINE T __builtin_amdgcn_mov_dpp8(T value, unsigned selectors, HIPDRIVER_LINE) {
    return hipdriver::amd::fetch_or_zero(value, (__lane_id() & -8) + (selectors >> 3 * (__lane_id() % 8) & 7), line);
}
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_ballot_w32(bool vote, HIPDRIVER_LINE) { return __ballot(vote, line); }
#else
HIPDRIVER_BUILTIN auto __builtin_amdgcn_permlane16_swap(unsigned first, unsigned second, bool, bool, HIPDRIVER_LINE) {
    return hipdriver::amd::swap_groups(first, second, 16, line);
}
HIPDRIVER_BUILTIN auto __builtin_amdgcn_permlane32_swap(unsigned first, unsigned second, bool, bool, HIPDRIVER_LINE) {
    return hipdriver::amd::swap_groups(first, second, 32, line);
}
#endif

HIPDRIVER_BUILTIN uint64_t __builtin_amdgcn_ballot_w64(bool vote, HIPDRIVER_LINE) { return __ballot(vote, line); }
HIPDRIVER_BUILTIN uint64_t __builtin_amdgcn_read_exec(HIPDRIVER_LINE) { return __ballot(1, line); }
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_read_exec_lo(HIPDRIVER_LINE) { return __ballot(1, line); }
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_read_exec_hi(HIPDRIVER_LINE) { return __ballot(1, line) >> 32; }
// These count the bits of a mask's half that stand for lower lanes.
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned start) { return start + __builtin_popcount(mask & ((1ull << __lane_id()) - 1)); }
HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned start) { return start + __builtin_popcount(mask & ((1ull << __lane_id()) - 1) >> 32); }

template <int = 0> constexpr unsigned __builtin_amdgcn_wavefrontsize() { return warpSize; }
#define HIPDRIVER_INDICES(axis)                                                                      \
    HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_workitem_id_##axis() { return threadIdx.axis; }      \
    HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_workgroup_id_##axis() { return blockIdx.axis; }      \
    HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_workgroup_size_##axis() { return blockDim.axis; }    \
    HIPDRIVER_BUILTIN unsigned __builtin_amdgcn_grid_size_##axis() { return gridDim.axis * blockDim.axis; }
HIPDRIVER_INDICES(x)
HIPDRIVER_INDICES(y)
HIPDRIVER_INDICES(z)
#undef HIPDRIVER_INDICES
