// Matrices that a warp holds in its registers: ldmatrix, stmatrix, mma and wmma.
#pragma once

#include "tensor_cores.h"
#include "warps.h"

namespace ptx {

// The register that holds elements of T, and how many it holds.
template <typename T> using Holder = If<IS<T, f64>, u64, u32>;
template <typename T> constexpr int HELD = BITS<Holder<T>> / BITS<T>;

template <typename T, typename Registers> __attribute__((always_inline)) inline double element(const Registers& registers, int index) {
    const u64 bits = u64(registers[index / HELD<T>]) >> index % HELD<T> * BITS<T>;
    if constexpr (IS_INTEGER<T>) return extend<T>(bits, BITS<T>);
    else return value_of(from_bits<T>(bits));
}

// The elements of a register must be set in order.
template <typename T, typename Registers> __attribute__((always_inline)) inline void set_element(Registers& registers, int index, u64 bits) {
    if (index % HELD<T> == 0) registers[index / HELD<T>] = 0;
    registers[index / HELD<T>] |= bits << index % HELD<T> * BITS<T>;
}

struct Place { int line, along; };

// Every fragment is made of tiles of 8 lines, in which four lanes share a line and each holds RUN neighbours. A lane's
// tiles go down the LINES first. The lines are the rows of A and of the sums, and the columns of B.
template <int LINES, int RUN> constexpr Place place_of(int lane, int index) {
    const int tile = index / RUN;
    return {tile % (LINES / 8) * 8 + lane / 4, (tile / (LINES / 8) * 4 + lane % 4) * RUN + index % RUN};
}

// Where each lane's elements of mma's operands lie.
template <typename Shape> struct MmaLayout {
    template <typename T> static constexpr Place a(int lane, int index) { return place_of<Shape::M, HELD<T>>(lane, index); }
    template <typename T> static constexpr Place b(int lane, int index) { return place_of<Shape::N, HELD<T>>(lane, index); }
    static constexpr Place sum(int lane, int index) { return place_of<Shape::M, 2>(lane, index); }
};

// PTX leaves wmma's layouts open. On Hopper, a fragment is those of one mma after another, and 8 x 32 is 32 x 8 transposed.
template <typename Shape> struct WmmaLayout {
    static constexpr bool IS_TRANSPOSED = Shape::N == 32;

    template <int LINES, int LENGTH, int RUN> static constexpr Place in_parts(int lane, int index) {
        constexpr int EACH = LINES * LENGTH / 32;
        const Place place = place_of<LINES, RUN>(lane, index % EACH);
        return {index / EACH * LINES + place.line, place.along};
    }

    template <typename T> static constexpr Place a(int lane, int index) { return in_parts<Shape::M == 8 ? 8 : 16, Shape::K, HELD<T>>(lane, index); }
    template <typename T> static constexpr Place b(int lane, int index) { return in_parts<IS_TRANSPOSED ? 16 : 8, Shape::K, HELD<T>>(lane, index); }
    static constexpr Place sum(int lane, int index) {
        if (!IS_TRANSPOSED) return in_parts<Shape::M == 8 ? 8 : 16, Shape::N, 2>(lane, index);
        const Place place = in_parts<16, 8, 2>(lane, index);
        return {place.along, place.line};
    }
};

template <template <typename> class LayoutOf, typename Shape, typename Result, typename Left, typename Right, typename Addend, int COUNT, typename LeftRegisters,
          typename RightRegisters, typename AddendRegisters>
__attribute__((noinline)) Vector<Holder<Result>, COUNT> multiply(const LeftRegisters& a, const RightRegisters& b, const AddendRegisters& c, bool saturates) {
    using Layout = LayoutOf<Shape>;
    constexpr int M = Shape::M, N = Shape::N, K = Shape::K;
    static_assert(8 * 32 * sizeof a >= M * K * BITS<Left> && 8 * 32 * sizeof b >= K * N * BITS<Right> && 8 * 32 * sizeof c == M * N * BITS<Addend> &&
                  32 * COUNT * HELD<Result> == M * N, "the operands do not have the registers that the shape needs");
    struct Lane { LeftRegisters a; RightRegisters b; AddendRegisters c; Vector<Holder<Result>, COUNT> d; } own{a, b, c};
    together(WHOLE_WARP, true, own, [saturates](Lane* const* lanes) {
        double left[M][K], right[K][N], sums[M][N];
        for (int lane = 0; lane < 32; ++lane) {
#pragma GCC unroll 8
            for (int at = 0; at < M * K / 32; ++at) {
                const Place place = Layout::template a<Left>(lane, at);
                left[place.line][place.along] = element<Left>(lanes[lane]->a, at);
            }
#pragma GCC unroll 4
            for (int at = 0; at < K * N / 32; ++at) {
                const Place place = Layout::template b<Right>(lane, at);
                right[place.along][place.line] = element<Right>(lanes[lane]->b, at);
            }
#pragma GCC unroll 4
            for (int at = 0; at < M * N / 32; ++at) {
                const Place place = Layout::sum(lane, at);
                sums[place.line][place.along] = element<Addend>(lanes[lane]->c, at);
            }
        }
        if constexpr (IS_FP8<Left>) add_fp8_products<Result>(sums, left, right);
        else if constexpr (IS<Left, tf32> && IS<Layout, WmmaLayout<Shape>>) add_in_two_steps<K / 2, tf32, f32>(sums, left, right);
        else add_products<KEPT_BITS, Left, Right, Addend>(sums, left, right);
        for (int lane = 0; lane < 32; ++lane)
#pragma GCC unroll 4
            for (int at = 0; at < M * N / 32; ++at) {
                const Place place = Layout::sum(lane, at);
                set_element<Result>(lanes[lane]->d, at, bits_of_sum<KEPT_BITS, Result>(sums[place.line][place.along], saturates));
            }
    });
    return own.d;
}

// ldmatrix and stmatrix. Each eight lanes give the rows of one 8 x 8 matrix of 16-bit elements.
template <Modifier SPACE, bool TRANSPOSES, bool STORES, int COUNT>
__attribute__((noinline)) Vector<b32, COUNT> move_matrices(const Thread& thread, u64 address, Vector<b32, COUNT> registers = {}) {
    struct Lane { u64 address; Vector<b16, 2 * COUNT> elements; } own{address, __builtin_bit_cast(Vector<b16, 2 * COUNT>, registers)};
    together(WHOLE_WARP, true, own, [&thread](Lane* const* lanes) {
        for (int giver = 0; giver < 8 * COUNT; ++giver) {
            hipdriver_act_for(giver);
            b16* stored = reinterpret_cast<b16*>(locate<SPACE>(thread, lanes[giver]->address, 16, STORES));
            announce(thread, stored, 16, STORES);
            for (int row = giver % 8, column = 0; column < 8; ++column) {
                const int index = TRANSPOSES ? 8 * column + row : 8 * row + column;
                b16& held = lanes[index / 2]->elements[giver / 8 * 2 + index % 2];
                if (STORES) stored[column] = held;
                else held = stored[column];
            }
        }
    });
    return __builtin_bit_cast(Vector<b32, COUNT>, own.elements);
}

inline b32 transpose_matrix(b32 pair) {
    struct Lane { b32 given; Vector<b32, 1> taken; } own{pair};
    together(WHOLE_WARP, true, own, [](Lane* const* lanes) {
        for (int index = 0; index < 64; ++index) {
            const int source = index % 8 * 8 + index / 8;
            set_element<b16>(lanes[index / 2]->taken, index % 2, b16(lanes[source / 2]->given >> source % 2 * 16));
        }
    });
    return own.taken[0];
}

// wmma.load and wmma.store. A stride that is not given is negative. An f16 operand may have each element several times.
template <Modifier SPACE, Modifier OPERAND, Modifier ORDER, typename Shape, typename T, int COUNT>
__attribute__((noinline)) Vector<Holder<T>, COUNT> move_fragment(const Thread& thread, u64 address, s64 stride, Vector<Holder<T>, COUNT> registers = {}) {
    using Layout = WmmaLayout<Shape>;
    constexpr bool STORES = OPERAND == D, IS_SUM = OPERAND >= C, LINES_ARE_DENSE = (ORDER == ROW) != (OPERAND == B);
    constexpr int LINES = OPERAND == B ? Shape::N : Shape::M, LENGTH = IS_SUM ? Shape::N : Shape::K;
    // From shared memory, the GPU loads 16-bit operands with ldmatrix. Otherwise it moves each lane's neighbours at once.
    constexpr u32 NEIGHBOURS = IS_SUM ? (LINES_ARE_DENSE != Layout::IS_TRANSPOSED ? 2 : 1) : LINES_ARE_DENSE ? HELD<T> : 1;
    constexpr u32 ALIGNMENT = SPACE == SHARED && !IS_SUM && BITS<T> == 16 ? 16 : NEIGHBOURS * sizeof(T);
    struct Lane { u64 address; s64 stride; Vector<Holder<T>, COUNT> registers; } own{address, stride, registers};
    if (stride < 0) own.stride = LINES_ARE_DENSE ? LENGTH : LINES;
    together(WHOLE_WARP, true, own, [&thread](Lane* const* lanes) {
        for (int lane = 0; lane < 32; ++lane) {
            Lane& each = *lanes[lane];
            hipdriver_act_for(lane);
            for (int at = 0; at < COUNT * HELD<T>; ++at) {
                const int index = at % (LINES * LENGTH / 32);
                const Place place = IS_SUM ? Layout::sum(lane, index) : OPERAND == A ? Layout::template a<T>(lane, index) : Layout::template b<T>(lane, index);
                const u64 start = each.address + (LINES_ARE_DENSE ? place.line : place.along) * each.stride * sizeof(T);
                char* stored = locate<SPACE>(thread, start, (LINES_ARE_DENSE ? LENGTH : LINES) * sizeof(T), STORES, ALIGNMENT) + (LINES_ARE_DENSE ? place.along : place.line) * sizeof(T);
                announce(thread, stored, sizeof(T), STORES);
                auto& bits = *reinterpret_cast<Unsigned<BITS<T>>*>(stored);
                if (STORES) bits = each.registers[at / HELD<T>] >> at % HELD<T> * BITS<T>;
                else set_element<T>(each.registers, at, bits);
            }
        }
    });
    return own.registers;
}

}  // namespace ptx
