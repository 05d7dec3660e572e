// Coalesced atomic additions on any GPU, in pairs for 16-bit types where the rows allow. See scatter.h.

// op: getitem
// types: f32 f64 f16 bf16
// requires: width > 0
// define: N = itemsize == 2 and width % 2 == 0 and dx_stride % 2 == 0 ? 2 : 1, ACROSS = min(1 << clog2(width / N), 256)
// grid: cdiv(width / N, ACROSS) * cdiv(rows, 4 * 256 / ACROSS)
// block: ACROSS, 256 / ACROSS
#include "scatter.h"

template <typename T, typename Index, int N>
__global__ void getitem_atomic(const T* dy, const Index* index, T* dx, int* error, Size rows, Size width, Size dx_rows, Size dx_stride) {
    scatter<N>(dy, index, dx, error, rows, width, dx_rows, dx_stride, [](T* to, const Pack<T, N>& pack) { add_atomically(to, pack); });
}
