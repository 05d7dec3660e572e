// Each element of dx looks for its own rows, sums them in f32, and is rounded once.

// op: getitem
// types: bf16
// compute: f32
// grid: cdiv(dx_rows * width, 64)
// block: 64
template <typename T> __global__ void gather(const T* dy, const int* index, T* dx, int rows, int width, int dx_rows) {
    int id = blockIdx.x * 64 + threadIdx.x, own = id / width;
    if (own >= dx_rows) return;
    float sum = 0;
    for (int row = 0; row < rows; ++row)
        if (index[row] == own || index[row] == own - dx_rows) sum += float(dy[row * width + id % width]);
    dx[id] = T(float(dx[id]) + sum);
}
