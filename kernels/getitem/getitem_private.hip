// For a dx of very few rows, where atomic additions would only wait for each other.
//
// Each thread has four columns, and a table of its own sums for them in shared memory, with an entry for each row of
// dx. At the end the block adds its tables up, and makes one atomic addition for each element of dx.

// op: getitem
// types: f32 f16 bf16
// requires: dx_rows <= 24 and rows >= 1024 and width > 0 and width % 4 == 0 and dx_stride % 2 == 0
// define: ACROSS = min(1 << clog2(width / 4), 32), STRIPS = cdiv(width / 4, ACROSS)
// grid: STRIPS, min(cdiv(rows * ACROSS, 128 * 32), cdiv(4 * processors, STRIPS))
// block: ACROSS, 128 / ACROSS
// shared: dx_rows * 128 * 16
#include "scatter.h"

template <typename T, typename Index>
__global__ void __launch_bounds__(128)
getitem_private(const T* dy, const Index* index, T* dx, int* error, Size rows, Size width, int dx_rows, Size dx_stride) {
    constexpr int SHARE = 64 / sizeof(Pack<T, 4>) * 2;
    extern __shared__ float4 tables[];
    const int self = threadIdx.y * blockDim.x + threadIdx.x;
    const Size col = thread_in_grid() * 4, apart = Size(gridDim.y) * blockDim.y;
    for (int target = 0; target < dx_rows; ++target) tables[target * 128 + self] = make_float4(0, 0, 0, 0);

    for (Size first = blockIdx.y * blockDim.y + threadIdx.y; first < rows && col < width; first += SHARE * apart) {
        Index targets[SHARE];
        Pack<T, 4> packs[SHARE];
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            const Size row = min(first + i * apart, rows - 1);
            targets[i] = index[row], packs[i] = load_whole<4>(dy + row * width + col);
        }
#pragma unroll
        for (int i = 0; i < SHARE; ++i) {
            if (first + i * apart >= rows) continue;
            const T* terms = packs[i].at;
            if (targets[i] < -dx_rows || targets[i] >= dx_rows) error[0] = -1;
            else tables[int(targets[i] < 0 ? targets[i] + dx_rows : targets[i]) * 128 + self] += make_float4(terms[0], terms[1], terms[2], terms[3]);
        }
    }
    __syncthreads();

    for (int target = threadIdx.y; target < dx_rows && col < width; target += blockDim.y) {
        float4 sum = make_float4(0, 0, 0, 0);
        for (int other = threadIdx.x; other < 128; other += blockDim.x) sum += tables[target * 128 + other];
        add_atomically(dx + target * dx_stride + col, Pack<T, 2>{{T(sum.x), T(sum.y)}});
        add_atomically(dx + target * dx_stride + col + 2, Pack<T, 2>{{T(sum.z), T(sum.w)}});
    }
}
