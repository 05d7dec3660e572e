// No atomics: the rows of dy are sorted by where they go, and each run of equals is summed in order, in f32,
// and rounded once. Every run gives the same bits.
//
// The sort is a merge sort between the two halves of the workspace, starting from chunks that one block ranks.

// op: getitem
// types: f32 f16 bf16
// compute: f32
// define: MERGES = clog2(cdiv(rows, 256))
// bind: merges = MERGES
// workspace: 2 * rows * 16
// block: 256
// grid: cdiv(rows, 256)
// launch: sort_chunks
// launch: merge_runs
// repeat: MERGES
// launch: sum_runs
// grid: cdiv(rows * width, 256)
#include "geometry.h"

// No two are equal, so a key's rank is simply the number below it.
struct __align__(16) Key {
    Size place, row;

    __device__ bool is_below(const Key& other) const { return place < other.place || (place == other.place && row < other.row); }
};

constexpr Size SKIPPED = -1;

template <typename Index> __global__ void sort_chunks(const Index* index, int* error, const Geometry* geometry, Key* workspace, Size rows) {
    __shared__ Key chunk[256];
    const Size first = Size(blockIdx.x) * 256, count = min(rows - first, Size(256));
    Key key{0, first + threadIdx.x};
    if (key.row < rows) {
        if (!geometry->locate(index, key.row, error, key.place)) key.place = SKIPPED;
        chunk[threadIdx.x] = key;
    }
    __syncthreads();
    if (key.row >= rows) return;
    int rank = 0;
    for (int at = 0; at < count; ++at) rank += chunk[at].is_below(key);
    workspace[first + rank] = key;
}

__global__ void merge_runs(Key* workspace, Size rows, int step) {
    const Size id = thread_in_grid(), run = Size(256) << step;
    if (id >= rows) return;
    const Key* from = workspace + step % 2 * rows;
    const Key key = from[id];
    const Size partner = min((id / run ^ 1) * run, rows);
    Size low = partner, high = min(partner + run, rows);
    while (low < high) {
        const Size middle = (low + high) / 2;
        if (from[middle].is_below(key)) low = middle + 1;
        else high = middle;
    }
    workspace[(step + 1) % 2 * rows + id / (2 * run) * 2 * run + id % run + low - partner] = key;
}

template <typename T> __global__ void sum_runs(const T* dy, T* dx, const Geometry* geometry, const Key* workspace, Size rows, Size width, int merges) {
    const Key* keys = workspace + merges % 2 * rows;
    const Size id = thread_in_grid(), first = id / width;
    if (first >= rows) return;
    const Size place = keys[first].place;
    if (place == SKIPPED || (first > 0 && keys[first - 1].place == place)) return;
    const Geometry::Column column = geometry->column(id % width);
    float sum = float(dx[place + column.dx]);
    for (Size at = first; at < rows && keys[at].place == place; ++at) sum += float(dy[column.dy + keys[at].row * column.row_step]);
    dx[place + column.dx] = T(sum);
}
