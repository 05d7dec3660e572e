// The integer instructions that take more than an expression.
#pragma once

#include "types.h"

namespace ptx {

template <typename T> constexpr __int128 HIGHEST = (__int128(1) << (BITS<T> - IS_SIGNED<T>)) - 1;
template <typename T> constexpr __int128 LOWEST = IS_SIGNED<T> ? -HIGHEST<T> - 1 : 0;

template <typename T> __int128 saturate(__int128 value) { return least(most(value, LOWEST<T>), HIGHEST<T>); }

inline u64 low_bits(u32 count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

// Returns the last `count` bits of a value, extended by their sign if T has one.
template <typename T> s64 extend(u64 value, u32 count) {
    const bool is_negative = IS_SIGNED<T> && count && value >> (count - 1) & 1;
    return is_negative ? value | ~low_bits(count) : value & low_bits(count);
}

template <typename T> T high_product(T p, T q) { return Wide<T>(p) * q >> BITS<T>; }
template <typename T> s64 product24(T p, T q) { return extend<T>(p, 24) * extend<T>(q, 24); }

// PTX leaves division by zero to the machine. All bits set is what NVIDIA's GPUs give.
template <typename T> T quotient(T p, T q) { return q == 0 ? T(-1) : IS_SIGNED<T> && q == T(-1) ? T(-p) : T(p / q); }
template <typename T> T remainder(T p, T q) { return q == 0 ? T(-1) : IS_SIGNED<T> && q == T(-1) ? T(0) : T(p % q); }

template <typename T> T add_with_carry(T p, T q, bool carry_in, bool& carry_out, bool keeps_carry) {
    const auto sum = Unsigned<2 * BITS<T>>(bits_of(p)) + bits_of(q) + carry_in;
    if (keeps_carry) carry_out = sum >> BITS<T>;
    return T(sum);
}

template <typename T> T subtract_with_borrow(T p, T q, bool borrow_in, bool& borrow_out, bool keeps_borrow) {
    const auto difference = Unsigned<2 * BITS<T>>(bits_of(p)) - bits_of(q) - borrow_in;
    if (keeps_borrow) borrow_out = difference >> BITS<T>;
    return T(difference);
}

template <typename T> T shift_right(T value, u32 count) {
    if (count < BITS<T>) return value >> count;
    return value < 0 ? -1 : 0;
}

inline u32 shift_count(Modifier mode, u32 count) { return mode == CLAMP ? least(count, 32u) : count % 32; }

template <typename T> u32 leading_zeros(T value) { return value ? __builtin_clzll(bits_of(value)) - (64 - BITS<T>) : BITS<T>; }

template <typename T> T reverse_bits(T value) {
    T reversed = 0;
    for (int bit = 0; bit < BITS<T>; ++bit) reversed = reversed << 1 | (value >> bit & 1);
    return reversed;
}

template <typename T> u32 highest_bit(T value, bool from_the_top) {
    const u32 zeros = leading_zeros(T(value < 0 ? ~value : value));
    if (zeros == BITS<T>) return -1;
    return from_the_top ? zeros : BITS<T> - 1 - zeros;
}

// Returns the place of the nth bit that is set, going up from `start`, or down for a negative n.
inline u32 nth_bit(u32 mask, u32 start, s32 n) {
    if (n == 0) return mask >> start & 1 ? start : -1;
    const int step = n < 0 ? -1 : 1;
    for (u32 place = start; place < 32; place += step)
        if (mask >> place & 1 && (n -= step) == 0) return place;
    return -1;
}

template <typename T> T extract_field(T value, u32 start, u32 length) {
    if (BITS<T> == 32) start %= 256, length %= 256;
    return extend<T>(shift_right(value, start), least<u32>(length, BITS<T>));
}

template <typename T> T insert_field(T field, T into, u32 start, u32 length) {
    if (BITS<T> == 32) start %= 256, length %= 256;
    if (start >= BITS<T>) return into;
    const T mask = low_bits(length) << start;
    return (into & ~mask) | (field << start & mask);
}

inline u32 look_up_bits(u32 p, u32 q, u32 r, u32 table) {
    u32 result = 0;
    for (int row = 0; row < 8; ++row)
        if (table >> row & 1) result |= (row & 4 ? p : ~p) & (row & 2 ? q : ~q) & (row & 1 ? r : ~r);
    return result;
}

inline u32 permute_bytes(Modifier mode, u32 low, u32 high, u32 selector) {
    constexpr u16 SELECTORS[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
        {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    if (mode != NONE) selector = SELECTORS[mode - F4E][selector % 4];
    u32 result = 0;
    for (int at = 0; at < 4; ++at, selector >>= 4) {
        const s8 byte = (u64(high) << 32 | low) >> selector % 8 * 8;
        result |= u32(u8(selector & 8 ? byte >> 7 : byte)) << 8 * at;
    }
    return result;
}

// The COUNT fields of p, times as many bytes of q.
template <int COUNT, typename P, typename Q> u32 dot(u32 p, u32 q) {
    u32 sum = 0;
    for (int at = 0; at < COUNT; ++at) sum += extend<P>(p >> 32 / COUNT * at, 32 / COUNT) * extend<Q>(q >> 8 * at, 8);
    return sum;
}

template <typename T> u32 pack_saturated(s32 high, s32 low, u32 rest) {
    const auto field = [](s32 value) { return u64(saturate<T>(value)) & low_bits(BITS<T>); };
    return (u64(rest) << BITS<T> | field(high)) << BITS<T> | field(low);
}

template <typename T, int N> T pack(const Vector<u64, N>& parts) {
    u64 whole = 0;
    for (int at = 0; at < N; ++at) whole |= (parts[at] & low_bits(BITS<T> / N)) << BITS<T> / N * at;
    return whole;
}

template <int N, typename T> Vector<u64, N> unpack(T whole) {
    Vector<u64, N> parts;
    for (int at = 0; at < N; ++at) parts[at] = whole >> BITS<T> / N * at & low_bits(BITS<T> / N);
    return parts;
}

inline bool combine(Modifier logic, bool p, bool q) { return logic == AND ? p && q : logic == OR ? p || q : p != q; }

}  // namespace ptx
