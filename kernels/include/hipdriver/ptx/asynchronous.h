// cp.async, Hopper's bulk copies, and wgmma. They hand their work to the emulator in pieces of at most 16 bytes.
#pragma once

#include "matrices.h"

namespace ptx {

using hipdriver::COPIES, hipdriver::STORES, hipdriver::PRODUCTS, hipdriver::SIGNALLED;

constexpr u32 PIECE = 16;

template <Modifier SPACE = SHARED> void* mbarrier(const Thread& thread, u64 address) { return locate<SPACE>(thread, address, 8, true); }

// Copies `given` bytes, and fills the rest of `size` with zeros.
inline void copy_async(const Thread& thread, u64 to, u64 from, u32 size, u32 given) {
    if (given > size) hipdriver_abort("cp.async is given more bytes to read than to write");
    const char* source = given ? locate<GLOBAL>(thread, from, given, false, size) : nullptr;
    hipdriver_begin_copy(COPIES, nullptr, locate<SHARED>(thread, to, size, true), source, size, given);
}

// How a piece gets from shared to global memory: as a copy, or combined with what is there.
template <Modifier OPERATION, typename T> void store_piece(const Thread& thread, char* to, const char* from, u32 size) {
    hipdriver_begin_copy(STORES, nullptr, OPERATION == NONE ? to : nullptr, from, size, size);
    if constexpr (OPERATION != NONE)
        for (u32 at = 0; at < size; at += sizeof(T)) update<OPERATION>(thread, to + at, *reinterpret_cast<const T*>(from + at), GPU);
}

inline u32 whole_pieces(u32 size) {
    if (size % PIECE) hipdriver_abort("the size of a bulk copy is not a multiple of 16 bytes");
    return size;
}

template <Modifier SOURCE> void load_in_bulk(const Thread& thread, u64 to, u64 from, u32 size, u64 barrier) {
    for (u32 at = 0; at < whole_pieces(size); at += PIECE)
        hipdriver_begin_copy(SIGNALLED, mbarrier(thread, barrier), locate<SHARED>(thread, to + at, PIECE, true), locate<SOURCE>(thread, from + at, PIECE, false), PIECE, PIECE);
}

template <Modifier OPERATION = NONE, typename T = u8> void store_in_bulk(const Thread& thread, u64 to, u64 from, u32 size) {
    for (u32 at = 0; at < whole_pieces(size); at += PIECE)
        store_piece<OPERATION, T>(thread, locate<GLOBAL>(thread, to + at, PIECE, true), locate<SHARED>(thread, from + at, PIECE, false), PIECE);
}

// Returns a shared address in a layout that permutes the pieces within each `span` bytes. A span of 16 permutes none.
inline u32 swizzled(u32 address, u32 span) { return address ^ (address >> 7) % (span / PIECE) * PIECE; }

// The emulator's own form of a CUtensorMap, which driver/devices/cpu/ptx/tensor_maps.py writes. Strides are in bytes.
struct TensorMap {
    static constexpr u32 MARK = 0x70616d74;

    u64 address, strides[5];
    u32 sizes[5], box[5], mark, rank, itemsize, swizzle;
};

// Calls visit(shared address, global place, bytes) for each piece of a box. `bytes` of it lie within the tensor.
template <int RANK, typename Visit> void for_each_piece(u64 map_address, const Vector<s32, RANK>& corner, u32 shared, Visit visit) {
    const TensorMap& map = *reinterpret_cast<const TensorMap*>(map_address);
    if (map.mark != TensorMap::MARK) hipdriver_abort("a bulk copy is given something that is not a tensor map");
    if (map.rank != RANK) hipdriver_abort("a bulk copy does not have as many coordinates as its tensor map has axes");
    if (shared % 128) hipdriver_abort("the box of a bulk copy does not start at a multiple of 128 bytes in shared memory");
    if (corner[0] * map.itemsize % PIECE) hipdriver_abort("the box of a bulk copy does not start at a multiple of 16 bytes in its row");
    u32 rows = 1;
    for (int axis = 1; axis < RANK; ++axis) rows *= map.box[axis];
    const u32 row_bytes = map.box[0] * map.itemsize, pitch = most(row_bytes, map.swizzle);
    for (u32 row = 0; row < rows; ++row) {
        u64 start = map.address;
        bool is_inside = true;
        for (u32 axis = 1, rest = row; axis < RANK; rest /= map.box[axis++]) {
            const u32 index = corner[axis] + rest % map.box[axis];
            is_inside &= index < map.sizes[axis];
            start += index * map.strides[axis];
        }
        for (u32 at = 0; at < row_bytes; at += PIECE) {
            const s64 offset = s64(corner[0]) * map.itemsize + at, left = s64(map.sizes[0]) * map.itemsize - offset;
            const u32 bytes = is_inside && offset >= 0 && left > 0 ? least<s64>(left, PIECE) : 0;
            visit(swizzled(shared + row * pitch + at, map.swizzle), reinterpret_cast<char*>(start + offset), bytes);
        }
    }
}

template <int RANK> void load_box(const Thread& thread, u64 to, u64 map, const Vector<s32, RANK>& corner, u64 barrier) {
    for_each_piece(map, corner, to, [&](u32 shared, const char* global, u32 bytes) {
        hipdriver_begin_copy(SIGNALLED, mbarrier(thread, barrier), locate<SHARED>(thread, shared, PIECE, true), global, PIECE, bytes);
    });
}

template <int RANK> void store_box(const Thread& thread, u64 map, const Vector<s32, RANK>& corner, u64 from) {
    for (int axis = 0; axis < RANK; ++axis)
        if (corner[axis] < 0) hipdriver_abort("a bulk store has a negative coordinate");
    for_each_piece(map, corner, from, [&](u32 shared, char* global, u32 bytes) {
        if (bytes) store_piece<NONE, u8>(thread, global, locate<SHARED>(thread, shared, PIECE, false), bytes);
    });
}

// Calls take(line, k, value) for LINES lines, from `first` on, of the matrix that a wgmma descriptor describes.
//
// The matrix is made of atoms of 8 rows, each as long as the swizzle's span. A row runs along k unless it is transposed.
template <typename T, int LINES, int K, typename Take> void read_described(const Thread& thread, u64 descriptor, bool is_transposed, int first, Take take) {
    constexpr u32 SPANS[] = {16, 128, 64, 32}, EACH = PIECE / sizeof(T);
    const auto field = [descriptor](int bit) { return u32(descriptor >> bit & 0x3fff) * PIECE; };
    const u32 start = field(0), leading = field(16), stride = field(32), span = SPANS[descriptor >> 62];
    if (descriptor >> 49 & 7) hipdriver_unemulated("a wgmma descriptor with a base offset");
    const bool stride_is_along_row = is_transposed && span == PIECE;
    const u32 next_rows = stride_is_along_row ? leading : stride, next_along_row = stride_is_along_row ? stride : leading;
    for (int line = 0; line < LINES; line += is_transposed ? EACH : 1)
        for (int k = 0; k < K; k += is_transposed ? 1 : EACH) {
            const u32 row = is_transposed ? k : first + line, byte = (is_transposed ? first + line : k) * sizeof(T);
            const u32 address = start + row / 8 * next_rows + row % 8 * span + byte / span * next_along_row + byte % span;
            const u32* piece = reinterpret_cast<u32*>(locate<SHARED>(thread, swizzled(address, span), PIECE, false));
            if (thread.host.is_watched) hipdriver_begin_copy(PRODUCTS, nullptr, nullptr, piece, PIECE, PIECE);
#pragma GCC unroll 8
            for (u32 at = 0; at < EACH; ++at) take(is_transposed ? line + at : line, is_transposed ? k : k + at, element<T>(piece, at));
        }
}

struct Signs { s32 a = 1, b = 1; };
struct Transposes { bool a = false, b = false; };

// Each warp computes its 16 rows at once. Until the wait, its sums are marked and its operands may not be overwritten.
// `a` is a descriptor or four registers.
template <typename Shape, typename Sum, typename Left, typename Right, int COUNT, int A_COUNT>
__attribute__((noinline)) void multiply_async(const Thread& thread, Registers<COUNT> sums, const Vector<u64, A_COUNT>& a, u64 b, bool adds, Signs signs, Transposes transposes, bool saturates) {
    constexpr int M = 16, N = Shape::N, K = Shape::K, EACH = M * N / 32, KEPT = IS_FP8<Left> ? KEPT_BITS_OF_FP8 : KEPT_BITS;
    static_assert(COUNT * HELD<Sum> == EACH, "the sums do not have the registers that the shape needs");
    struct Lane { Registers<COUNT> sums; Vector<u64, A_COUNT> a; } own{sums, a};
    together(WHOLE_WARP, true, own, [&](Lane* const* lanes) {
        static thread_local struct { double left[M][K], right[K][N], sums[M][N]; } room;  // Too large for every fiber's stack.
        auto& [left, right, total] = room;
        const double sign = signs.a * signs.b;
        if (A_COUNT == 1)
            read_described<Left, M, K>(thread, a[0], transposes.a, thread.rank / 32 % 4 * M, [to = left, sign](int row, int k, double value) { to[row][k] = sign * value; });
        read_described<Right, N, K>(thread, b, transposes.b, 0, [to = right](int column, int k, double value) { to[k][column] = value; });
        for (int lane = 0; lane < 32; ++lane) {
            for (int at = 0; A_COUNT > 1 && at < M * K / 32; ++at) {
                const Place place = place_of<M, HELD<Left>>(lane, at);
                left[place.line][place.along] = sign * element<Left>(lanes[lane]->a, at);
            }
            for (int at = 0; at < EACH; ++at) {
                const Place place = place_of<M, 2>(lane, at);
                total[place.line][place.along] = adds ? element<Sum>(lanes[lane]->sums, at) : 0;
            }
        }
        add_products<KEPT, Left, Right, Sum>(total, left, right);
        for (int lane = 0; lane < 32; ++lane) {
            for (int at = 0; at < EACH; ++at) {
                const Place place = place_of<M, 2>(lane, at);
                set_element<Sum>(lanes[lane]->sums, at, bits_of_sum<KEPT, Sum>(total[place.line][place.along], saturates));
            }
            for (int at = 0; at < COUNT; ++at) lanes[lane]->sums[at] |= u64(UNFINISHED + thread.product_groups) << 32;
        }
        *thread.host.work += M * N * K / 2048;
    });
}

inline void commit_products(Thread& thread) {
    ++thread.product_groups;
    hipdriver_commit(PRODUCTS);
}

// The four warps meet here, since kernels let one thread say for all of them that the operands are free again.
inline void await_products(Thread& thread, u32 pending) {
    if (thread.product_groups > pending) thread.finished_product_groups = most(thread.finished_product_groups, thread.product_groups - pending);
    hipdriver_await(PRODUCTS, pending, false);
    synchronise(hipdriver::WARPGROUP_BARRIERS + thread.rank / 128, 128, true);
}

}  // namespace ptx
