// One thread, and one atomic addition, for each element of dy. It takes every problem, and is here to be obviously right.

// op: getitem
// types: f32 f64 f16 bf16
// grid: cdiv(rows * max(width, 1), 256)
// block: 256
#include "geometry.h"

template <typename T, typename Index>
__global__ void getitem_plain(const T* dy, const Index* index, T* dx, int* error, const Geometry* geometry, Size rows, Size width) {
    const Size id = thread_in_grid(), row = id / max(width, Size(1));
    Size place;
    if (row >= rows || !geometry->locate(index, row, error, place) || width == 0) return;
    const Geometry::Column column = geometry->column(id % width);
    atomicAdd(dx + place + column.dx, dy[column.dy + row * column.row_step]);
}
