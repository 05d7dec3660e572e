// What the built-in kernels share: arithmetic on every element type, 16-byte packs, and reductions over any wave.
#pragma once

namespace kit {

using Size = long long;

// The type that sums of T are kept in.
template <typename T> struct Widen { using type = T; };
template <> struct Widen<__half> { using type = float; };
template <> struct Widen<__hip_bfloat16> { using type = float; };
template <> struct Widen<signed char> { using type = int; };
template <typename T> using Wide = typename Widen<T>::type;

template <typename T> constexpr bool IS_COMPLEX = std::is_same_v<T, float2> || std::is_same_v<T, double2>;

__device__ inline Size cdiv(Size top, Size bottom) { return (top + bottom - 1) / bottom; }
__device__ inline Size thread_in_grid() { return Size(blockIdx.x) * blockDim.x + threadIdx.x; }

// sum + p q
template <typename T> __device__ inline T multiply_add(T p, T q, T sum) {
    if constexpr (IS_COMPLEX<T>) return T{sum.x + p.x * q.x - p.y * q.y, sum.y + p.x * q.y + p.y * q.x};
    else return sum + p * q;
}

template <typename T> __device__ inline T conjugate_if(bool wanted, T value) {
    if constexpr (IS_COMPLEX<T>) return T{value.x, wanted ? -value.y : value.y};
    else return value;
}

template <typename T> __device__ inline bool is_zero(T value) {
    if constexpr (IS_COMPLEX<T>) return value.x == 0 && value.y == 0;
    else return value == 0;
}

// alpha value + beta *old, rounded once. *old is not read at beta 0, where it may hold anything.
template <typename Out, typename Sum> __device__ inline Out blend(Sum value, Sum alpha, Sum beta, const Out* old) {
    const Sum kept = is_zero(beta) ? Sum{} : multiply_add(beta, Sum(*old), Sum{});
    return Out(multiply_add(alpha, value, kept));
}

// N neighbours, moved in one access.
template <typename T, int N = 16 / sizeof(T)> struct __align__(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Pack { T at[N]; };

template <typename T> __device__ inline bool is_aligned(const T* address, int bytes) { return reinterpret_cast<uintptr_t>(address) % bytes == 0; }

// Compilers take a pack of narrow elements apart before they move it, unless it goes as 32-bit words.
template <typename T, int N> using Moved = std::conditional_t<(sizeof(T) < 4 && N * sizeof(T) >= 4), Pack<uint32_t, (N * sizeof(T) + 3) / 4>, Pack<T, N>>;

template <int N, typename T> __device__ inline Pack<T, N> load_whole(const T* from) {
    return hipdriver::bit_cast<Pack<T, N>>(Moved<T, N>(*reinterpret_cast<const Moved<T, N>*>(from)));
}

template <typename T, int N> __device__ inline void store_whole(T* to, const Pack<T, N>& pack) {
    *reinterpret_cast<Moved<T, N>*>(to) = hipdriver::bit_cast<Moved<T, N>>(pack);
}

// The first `count` elements come from memory, and the rest are `fill`. `aligned` says that whole packs are.
template <int N, typename T> __device__ inline Pack<T, N> load_pack(const T* from, Size count, bool aligned, T fill) {
    if (aligned && count >= N) return load_whole<N>(from);
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack.at[i] = i < count ? from[i] : fill;
    return pack;
}

template <typename T, int N> __device__ inline void store_pack(T* to, Size count, bool aligned, const Pack<T, N>& pack) {
    if (aligned && count >= N) return store_whole(to, pack);
#pragma unroll
    for (int i = 0; i < N; ++i)
        if (i < count) to[i] = pack.at[i];
}

// alpha values + beta old, for up to N neighbours.
template <typename Out, typename Sum, int N>
__device__ inline void store_blended(Out* to, const Out* old, Size count, bool aligned, const Sum (&values)[N], Sum alpha, Sum beta) {
    Pack<Out, N> pack;
    if (is_zero(beta)) {
#pragma unroll
        for (int i = 0; i < N; ++i) pack.at[i] = Out(multiply_add(alpha, values[i], Sum{}));
    } else {
        pack = load_pack<N>(old, count, aligned, Out{});
#pragma unroll
        for (int i = 0; i < N; ++i) pack.at[i] = blend(values[i], alpha, beta, &pack.at[i]);
    }
    store_pack(to, count, aligned, pack);
}

// Combines over each aligned group of `width` lanes, a power of two, and gives the result to all of them.
// A Part has a static combine(p, q), and exchanged(bits), which is its partner lane's.
template <typename Part> __device__ inline Part reduce_lanes(Part part, int width) {
    for (int bits = width / 2; bits > 0; bits /= 2) part = Part::combine(part, part.exchanged(bits));
    return part;
}

// The same over each row of a block, whose blockDim.x is a power of two. Call it at most once in a kernel.
template <typename Part> __device__ inline Part reduce_row(Part part) {
    if (blockDim.x <= warpSize) return reduce_lanes(part, blockDim.x);
    __shared__ Part of_wave[32];
    const int waves = blockDim.x / warpSize, first = threadIdx.y * waves;
    part = reduce_lanes(part, warpSize);
    if (threadIdx.x % warpSize == 0) of_wave[first + threadIdx.x / warpSize] = part;
    __syncthreads();
    return reduce_lanes(of_wave[first + (threadIdx.x & (waves - 1))], waves);
}

}  // namespace kit
