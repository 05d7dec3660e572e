// For a matrix with one short side, such as 3 channels or 7 x 7 pixels, where square tiles would be mostly empty.
//
// A block takes a stretch of the long side, and all of the short one. Where the short side runs fastest, that stretch
// is one run of memory, and shared memory holds it as it lies. The other buffer has a plane for each short place.

// op: transpose
// types: f32 f64 f16 bf16 c64 c128 i8 i32 u8 u16
// define: BYTES = itemsize, FROM_PLANES = rows <= cols, SHORT = min(rows, cols), LONG = max(rows, cols), PACKS = LONG * itemsize / 16
// requires: SHORT >= 1 and SHORT < 64 and LONG * itemsize % 16 == 0 and LONG >= 64
// bind: planes = SHORT, length = LONG, stretch = 1024 / (SHORT + 1 - SHORT % 2) / 8 * 8, reciprocal = cdiv(65536, SHORT)
// grid: batch * cdiv(PACKS, stretch)
// block: 256
#include "bits.h"

// `stretch` counts packs of one plane, and is a multiple of 8. A product with `reciprocal` divides by `planes` up to 1024.
template <int BYTES, bool FROM_PLANES>
__global__ void __launch_bounds__(256)
transpose_narrow(const Bits<BYTES>* __restrict__ x, Bits<BYTES>* __restrict__ y, unsigned planes, Size length, unsigned stretch, unsigned reciprocal) {
    using T = Bits<BYTES>;
    constexpr int N = 16 / BYTES, SHARE = 4;
    __shared__ Words<BYTES> run[256 * SHARE];

    const Size packs = length / N;
    const unsigned stretches = cdiv(packs, stretch), pitch = planes | 1;  // An odd pitch spreads neighbours over the banks.
    const Size image = blockIdx.x / stretches * packs * planes, first = Size(blockIdx.x % stretches) * stretch;
    const unsigned count = min(packs - first, Size(stretch));
    const auto* from = reinterpret_cast<const Words<BYTES>*>(x) + image + (FROM_PLANES ? first : first * planes);
    auto* to = reinterpret_cast<Words<BYTES>*>(y) + image + (FROM_PLANES ? first * planes : first);

    // This thread's packs of the run, and of the planes, where eight neighbours take 128 bytes of one.
    bool in_run[SHARE], in_planes[SHARE];
    unsigned run_place[SHARE];
    Size plane_place[SHARE];
    T* elements[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        const unsigned id = i * 256 + threadIdx.x, round = id / 8 * reciprocal >> 16, plane = id / 8 - round * planes, pack = round * 8 + id % 8;
        in_run[i] = id < count * planes, in_planes[i] = pack < count;
        run_place[i] = pitch == planes ? id : id + (id * reciprocal >> 16);
        plane_place[i] = plane * packs + pack;
        elements[i] = reinterpret_cast<T*>(run) + pack * pitch * N + plane;
    }

    Words<BYTES> held[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; ++i)
        if (FROM_PLANES ? in_planes[i] : in_run[i]) held[i] = from[FROM_PLANES ? plane_place[i] : i * 256 + threadIdx.x];
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        if (FROM_PLANES && in_planes[i]) scatter(elements[i], planes, N, held[i]);
        if (!FROM_PLANES && in_run[i]) run[run_place[i]] = held[i];
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SHARE; ++i) {
        if (FROM_PLANES && in_run[i]) to[i * 256 + threadIdx.x] = run[run_place[i]];
        if (!FROM_PLANES && in_planes[i]) to[plane_place[i]] = gather(elements[i], planes, N);
    }
}
