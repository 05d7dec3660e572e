// Uses each header key that gemm has on the CPU, and gives the right result only if each keeps its meaning.
// The first launch runs once for each term of the sum, and adds it to the workspace. The second writes the result.

// op: gemm
// types: f16
// layout: col
// compute: f64
// align: 64
// requires: k >= 1
// requires: m * n <= 4096
// assume: zero-output
// define: THREADS = 4 | 8
// define: Sum = double
// bind: left = a, right = b, unused = null, count = m * n
// workspace: 8 * m * n
// block: THREADS
// launch: add_term
// grid: cdiv(m * n, THREADS)
// repeat: k
// launch: finish
// grid: 1
// shared: 8 * THREADS
template <typename T>
__global__ void add_term(const T* left, const T* right, Sum* workspace, const int* unused, int m, int k, int count,
                         int step) {
    assert(unused == nullptr && blockDim.x == 4 && size_t(left) % 64 == 0 && size_t(right) % 64 == 0);
    const int id = blockIdx.x * THREADS + threadIdx.x;
    if (id >= count) return;
    const Sum term = Sum(float(left[id % m + step * m])) * Sum(float(right[step + id / m * k]));
    workspace[id] = step == 0 ? term : workspace[id] + term;
}

template <typename T> __global__ void finish(const Sum* workspace, T* c, int count) {
    extern __shared__ Sum staged[];
    for (int id = threadIdx.x; id < count; id += THREADS) {
        staged[threadIdx.x] = workspace[id];
        c[id] = T(double(float(c[id])) + staged[threadIdx.x]);
    }
}
