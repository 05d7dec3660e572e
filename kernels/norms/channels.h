// The passes over a tensor that groupnorm and bnorm are made of, for either Walk of walks.h.
#pragma once

#include "walks.h"

// Leaves the Moments of each slice of each channel.
template <typename Walk, typename T> __device__ __forceinline__ void sum_moments(Slicing shape, const T* x, Moments<Wide<T>>* parts) {
    using Real = Wide<T>;
    constexpr int N = Walk::N, CHANNELS = Walk::CHANNELS, PER_CHANNEL = N / CHANNELS;
    Walk walk(shape, false);
    Moments<Real> mine[CHANNELS] = {};
    in_batches<4>(walk, [&] { return load_whole<N>(x + walk.next()); }, [&](const auto& batch) {
        constexpr int COUNT = sizeof(batch) / sizeof(batch[0]) * PER_CHANNEL;
        const Real count = mine[0].count;
#pragma unroll
        for (int j = 0; j < CHANNELS; ++j) {
            const auto value = [&](int i) { return Real(batch[i / PER_CHANNEL].at[j + i % PER_CHANNEL]); };
            mine[j].count = count;  // So it is already. Saying so lets the compiler divide once for all channels.
            mine[j] = Moments<Real>::combine(mine[j], Moments<Real>::template of<COUNT>(value));
        }
    });
    walk.leave(mine, parts);
}

// Writes y. mapping_of(set, channel) returns a Mapping.
template <typename Walk, typename T, typename MappingOf> __device__ __forceinline__ void map_channels(Slicing shape, const T* x, T* y, MappingOf mapping_of) {
    using Real = Wide<T>;
    constexpr int N = Walk::N, CHANNELS = Walk::CHANNELS;
    struct Loaded { Size at; Pack<T, N> x; };
    Walk walk(shape, true);
    if (walk.count == 0) return;
    Mapping<Real> mappings[CHANNELS];
#pragma unroll
    for (int j = 0; j < CHANNELS; ++j) mappings[j] = mapping_of(walk.set, walk.channel + j);

    const auto load = [&] {
        const Size at = walk.next();
        return Loaded{at, load_whole<N>(x + at)};
    };
    in_batches<4>(walk, load, [&](const auto& batch) {
#pragma unroll
        for (const Loaded& loaded : batch) store_each<N>(y + loaded.at, [&](int j) { return mappings[j % CHANNELS](Real(loaded.x.at[j])); });
    });
}

// What a backward pass reads at one place.
template <typename T, int N> struct WithGradient {
    Size at;
    Pack<T, N> x, dy;

    __device__ static WithGradient load(const T* x, const T* dy, Size at) { return {at, load_whole<N>(x + at), load_whole<N>(dy + at)}; }
};

// Leaves the GradientSums of each slice of each channel. statistics_of(channel) returns Statistics.
template <typename Walk, typename T, typename StatisticsOf>
__device__ __forceinline__ void sum_gradients(Slicing shape, const T* x, const T* dy, GradientSums<Wide<T>>* parts, StatisticsOf statistics_of) {
    using Real = Wide<T>;
    constexpr int N = Walk::N, CHANNELS = Walk::CHANNELS;
    Walk walk(shape, false);
    Statistics<Real> statistics[CHANNELS] = {};
#pragma unroll
    for (int j = 0; j < CHANNELS; ++j)
        if (walk.count > 0) statistics[j] = statistics_of(walk.channel + j);

    GradientSums<Real> mine[CHANNELS] = {};
    in_batches<4>(walk, [&] { return WithGradient<T, N>::load(x, dy, walk.next()); }, [&](const auto& batch) {
#pragma unroll
        for (const auto& loaded : batch)
#pragma unroll
            for (int j = 0; j < N; ++j) mine[j % CHANNELS].add(Real(loaded.dy.at[j]), statistics[j % CHANNELS].normalised(Real(loaded.x.at[j])));
    });
    walk.leave(mine, parts);
}

// Writes dx. `mappings` has one for each channel.
template <typename Walk, typename T>
__device__ __forceinline__ void map_gradients(Slicing shape, const T* x, const T* dy, T* dx, const GradientMapping<Wide<T>>* mappings) {
    using Real = Wide<T>;
    constexpr int N = Walk::N, CHANNELS = Walk::CHANNELS;
    Walk walk(shape, true);
    if (walk.count == 0) return;
    GradientMapping<Real> mine[CHANNELS];
#pragma unroll
    for (int j = 0; j < CHANNELS; ++j) mine[j] = mappings[walk.channel + j];

    in_batches<2>(walk, [&] { return WithGradient<T, N>::load(x, dy, walk.next()); }, [&](const auto& batch) {
#pragma unroll
        for (const auto& loaded : batch)
            store_each<N>(dx + loaded.at, [&](int j) { return mine[j % CHANNELS](Real(loaded.x.at[j]), Real(loaded.dy.at[j])); });
    });
}
