// For sides that are short or no multiples of 16 bytes, such as 3 channels or 14 x 14 pixels. Memory is still read and
// written in aligned packs of 16 bytes; the elements move singly only in shared memory.
//
// One buffer has planes, each of which may start anywhere in a pack. In the other the planes are interleaved. A block
// takes a stretch of all the planes, which is one run of that other buffer, and shared memory holds the run as it lies.
// More than 300 planes are taken a GROUP at a time, for which their number must fill whole packs.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 i64 u8 u16 e4m3 e5m2 e4m3fnuz e5m2fnuz
// define: BYTES = itemsize, PACK = 16 / itemsize, SHORT = min(rows, cols), ROWS_FILL = rows % PACK == 0, COLS_FILL = cols % PACK == 0
// define: TILES_SPLIT_SECTORS = rows <= min(cols, 300) and rows % (2 * PACK) != 0
// requires: SHORT >= 1 and (SHORT < 64 or not ROWS_FILL or (not COLS_FILL and itemsize <= 2) or TILES_SPLIT_SECTORS)
// requires: SHORT <= 300 or ROWS_FILL or COLS_FILL
// define: FROM_PLANES = SHORT <= 300 ? rows <= cols : ROWS_FILL, ALL = FROM_PLANES ? rows : cols, LENGTH = FROM_PLANES ? cols : rows
// define: GROUP = SHORT <= 300 ? 0 : FROM_PLANES ? 32 : 64, PLANES = GROUP ? GROUP : max(ALL, 1), PADDED = PLANES % 2 == 0
// define: LEAD = FROM_PLANES ? LENGTH % PACK != 0 : 2 * (LENGTH % (2 * PACK) != 0)
// define: PACKS = 8 * max(min((1024 / (PLANES + PADDED) - LEAD) / 8, cdiv(LENGTH + LEAD * PACK, 8 * PACK)), 1)
// define: STRETCH = (FROM_PLANES ? PACKS - LEAD : PACKS) * PACK
// bind: all_planes = ALL, length = LENGTH, stretch = STRETCH, reciprocal = cdiv(1 << 20, PLANES)
// bind: stretches = cdiv(LENGTH + (FROM_PLANES ? 0 : max(LEAD * PACK - 1, 0)), STRETCH), groups = cdiv(ALL, PLANES)
// grid: batch * stretches * groups
// block: 32 * cdiv((PACKS + LEAD) * PLANES + (LEAD > 0), 128)
// shared: 16 * ((PACKS + LEAD) * (PLANES + PADDED) + 1)
#include "bits.h"

// A plane's packs begin at a multiple of LEAD packs in memory, so up to that far before the stretch does. A block reads
// that much twice. Only the ends of a run or a plane are then written as parts of packs, and planes go in whole sectors.
// PADDED leaves a pack free in shared memory after every `planes`, since an odd pitch spreads neighbours over the banks.
template <int BYTES, bool FROM_PLANES, int GROUP, int LEAD, bool PADDED>
__global__ void __launch_bounds__(768, 2)
transpose_narrow(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, Size batch, Size all_planes, Size length,
                 int stretch, unsigned stretches, unsigned groups, unsigned reciprocal) {
    using T = Bits<BYTES>;
    constexpr int N = 16 / BYTES, BEFORE = LEAD * N, SHARE = 4;
    extern __shared__ __align__(16) char dynamic[];
    auto* const run = reinterpret_cast<Words<BYTES>*>(dynamic);
    const int planes = GROUP ? GROUP : all_planes;
    const auto by_planes = [&](unsigned top) { return int(GROUP ? top / planes : top * reciprocal >> 20); };  // Exact below 3,400.

    const unsigned block = GROUP ? blockIdx.x / groups : blockIdx.x;
    const Size image = block / stretches * length * all_planes, first = Size(block % stretches) * stretch;
    const Size first_plane = GROUP ? Size(blockIdx.x % groups) * GROUP : 0;
    const int planes_here = min(all_planes - first_plane, Size(planes)), length_here = min(length - first, Size(stretch));
    // Shared memory starts `offset` elements before position -BEFORE of the stretch. From `begin` to `end` it is in use.
    const int offset = LEAD && !GROUP ? image & (N - 1) : 0;
    const int begin = offset + (FROM_PLANES || first == 0 ? BEFORE : 0) * planes, end = offset + (BEFORE + length_here) * planes;

    // visit(slot, place in memory, place in the run, the pack in shared memory) for this thread's packs of the run.
    const auto each_in_run = [&](auto visit) {
        const Size origin = image + (first - BEFORE) * all_planes + first_plane - offset;
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            const int id = i * blockDim.x + threadIdx.x, at = id * N, position = GROUP ? by_planes(at) : 0, rest = at - position * planes;
            if (at < end && (!LEAD || at + N > begin) && (!GROUP || rest < planes_here))
                visit(i, origin + position * all_planes + rest, at, run[PADDED ? id + by_planes(id) : id]);
        }
    };
    // visit(slot, place in memory, position in the stretch, its elements in shared memory) for those of the planes.
    // Eight neighbours take 128 bytes of one plane. The next eight take the plane one bank on, where that is regular.
    const auto each_in_planes = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            const unsigned id = i * blockDim.x + threadIdx.x, round = by_planes(id / 8), turn = id / 8 - round * planes;
            const int plane = N > 4 && planes % N == 0 ? turn / N * N + turn % 4 * (N / 4) + turn % N / 4 : turn, pack = round * 8 + id % 8;
            const Size start = image + (first_plane + plane) * length + first;
            const int position = pack * N - (LEAD ? int(start & (BEFORE - 1)) : 0), at = offset + (BEFORE + position) * planes + plane;
            const int pads = !PADDED ? 0 : LEAD ? by_planes(at / N) : pack, next_pad = (pads + 1) * planes * N - at;
            T* const elements = reinterpret_cast<T*>(run + pads) + at;
            if (position < length_here && (FROM_PLANES || !LEAD || pack * N < stretch) && (!GROUP || plane < planes_here))
                visit(i, start + position, position, [&](int j) -> T& { return elements[j * planes + (PADDED && LEAD && j * planes >= next_pad ? N : 0)]; });
        }
    };
    const auto load = [&](Size place) { return load_up_to(x + place, LEAD ? batch * all_planes * length - place : N); };
    // Only the elements from `from` to `to` of the pack are this block's to write.
    const auto store = [&](Size place, int from, int to, const Words<BYTES> words) {
        if (!LEAD || (from <= 0 && to >= N)) return store_words(y + place, words);
        scatter<T>(words, [&](int j, T element) { if (from <= j && j < to) y[place + j] = element; });
    };

    Words<BYTES> held[SHARE];  // All are asked for before the first is needed.
    if constexpr (FROM_PLANES) {
        each_in_planes([&](int i, Size place, int, auto) { held[i] = load(place); });
        each_in_planes([&](int i, Size, int, auto shared) { scatter<T>(held[i], [&](int j, T element) { shared(j) = element; }); });
        __syncthreads();
        each_in_run([&](int, Size place, int at, const auto& shared) { store(place, begin - at, end - at, shared); });
    } else {
        each_in_run([&](int i, Size place, int, auto&) { held[i] = load(place); });
        each_in_run([&](int i, Size, int, auto& shared) { shared = held[i]; });
        __syncthreads();
        const int last = min(length - first, Size(stretch + BEFORE));
        each_in_planes([&](int, Size place, int position, auto shared) { store(place, first ? 0 : -position, last - position, gather<T>(shared)); });
    }
}
