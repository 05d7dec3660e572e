// Cooperative groups: the grid, the block, its tiles, sync and reduce.
#pragma once

namespace cooperative_groups {

using Mask = std::conditional_t<HIPDRIVER_WAVE == 64, uint64_t, uint32_t>;

struct thread_block {
    HIPDRIVER_INLINE static void sync() { __syncthreads(); }
    HIPDRIVER_INLINE static unsigned thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
    HIPDRIVER_INLINE static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    HIPDRIVER_INLINE static unsigned num_threads() { return size(); }
    HIPDRIVER_INLINE static dim3 thread_index() { return dim3(threadIdx.x, threadIdx.y, threadIdx.z); }
    HIPDRIVER_INLINE static dim3 group_index() { return dim3(blockIdx.x, blockIdx.y, blockIdx.z); }
    HIPDRIVER_INLINE static dim3 group_dim() { return dim3(blockDim.x, blockDim.y, blockDim.z); }
};

// It has no sync, which would take a cooperative launch.
struct grid_group {
    HIPDRIVER_INLINE static uint64_t block_rank() { return blockIdx.x + gridDim.x * (blockIdx.y + uint64_t(gridDim.y) * blockIdx.z); }
    HIPDRIVER_INLINE static uint64_t num_blocks() { return uint64_t(gridDim.x) * gridDim.y * gridDim.z; }
    HIPDRIVER_INLINE static uint64_t thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    HIPDRIVER_INLINE static uint64_t size() { return num_blocks() * thread_block::size(); }
    HIPDRIVER_INLINE static uint64_t num_threads() { return size(); }
};

template <unsigned Size, typename Parent = void> struct thread_block_tile {
    static_assert(Size <= HIPDRIVER_WAVE && (Size & (Size - 1)) == 0, "a tile is a power of two, and at most a wave");

    HIPDRIVER_INLINE static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
    HIPDRIVER_INLINE static constexpr unsigned size() { return Size; }
    HIPDRIVER_INLINE static constexpr unsigned num_threads() { return Size; }
    HIPDRIVER_INLINE static unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
    HIPDRIVER_INLINE static unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }
    HIPDRIVER_INLINE static void sync() { __syncwarp(lanes()); }
    template <typename T> HIPDRIVER_INLINE static T shfl(T value, int rank) { return __shfl_sync(lanes(), value, rank, Size); }
    template <typename T> HIPDRIVER_INLINE static T shfl_up(T value, int by) { return __shfl_up_sync(lanes(), value, by, Size); }
    template <typename T> HIPDRIVER_INLINE static T shfl_down(T value, int by) { return __shfl_down_sync(lanes(), value, by, Size); }
    template <typename T> HIPDRIVER_INLINE static T shfl_xor(T value, int bits) { return __shfl_xor_sync(lanes(), value, bits, Size); }
    HIPDRIVER_INLINE static Mask ballot(int vote) { return (__ballot_sync(lanes(), vote) & lanes()) >> first_lane(); }
    HIPDRIVER_INLINE static int any(int vote) { return ballot(vote) != 0; }
    HIPDRIVER_INLINE static int all(int vote) { return ballot(!vote) == 0; }

private:
    HIPDRIVER_INLINE static unsigned first_lane() { return thread_block::thread_rank() % HIPDRIVER_WAVE / Size * Size; }
    HIPDRIVER_INLINE static Mask lanes() { return Mask(~0ull >> (64 - Size) << first_lane()); }
};

HIPDRIVER_INLINE grid_group this_grid() { return {}; }
HIPDRIVER_INLINE thread_block this_thread_block() { return {}; }
template <unsigned Size, typename Parent> HIPDRIVER_INLINE thread_block_tile<Size> tiled_partition(const Parent&) { return {}; }
template <typename Group> HIPDRIVER_INLINE void sync(const Group& group) { group.sync(); }

template <typename T> struct plus { HIPDRIVER_INLINE T operator()(T p, T q) const { return p + q; } };
template <typename T> struct less { HIPDRIVER_INLINE T operator()(T p, T q) const { return q < p ? q : p; } };
template <typename T> struct greater { HIPDRIVER_INLINE T operator()(T p, T q) const { return p < q ? q : p; } };

template <typename Tile, typename T, typename Combine> HIPDRIVER_INLINE T reduce(const Tile& tile, T value, Combine combine) {
    constexpr int WORDS = (sizeof(T) + 3) / 4;
    for (int bits = Tile::size() / 2; bits > 0; bits /= 2) {
        int words[WORDS] = {};
        memcpy(words, &value, sizeof(T));
        for (int& word : words) word = tile.shfl_xor(word, bits);
        T other;
        memcpy(&other, words, sizeof(T));
        value = combine(value, other);
    }
    return value;
}

}  // namespace cooperative_groups
