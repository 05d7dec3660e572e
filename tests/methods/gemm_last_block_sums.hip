// Two blocks share each sum. A fence and a ticket tell the later one that the other's half is there.

// op: gemm
// define: TILES = cdiv(m * n, 32)
// bind: tiles = TILES
// workspace: TILES * (64 + 1) * 4
// block: 32
// launch: clear
// grid: cdiv(TILES, 32)
// launch: gemm
// grid: TILES, 2
__global__ void clear(unsigned* workspace, int tiles) {
    int id = blockIdx.x * 32 + threadIdx.x;
    if (id < tiles) workspace[id] = 0;
}

__global__ void gemm(const float* a, const float* b, float* c, unsigned* workspace, int m, int n, int k, int tiles) {
    __shared__ bool is_last;
    float* halves = reinterpret_cast<float*>(workspace + tiles) + blockIdx.x * 64;
    int id = blockIdx.x * 32 + threadIdx.x;
    float sum = 0;
    for (int i = blockIdx.y; i < k && id < m * n; i += 2) sum += a[id / n * k + i] * b[i * n + id % n];
    halves[blockIdx.y * 32 + threadIdx.x] = sum;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicAdd(workspace + blockIdx.x, 1u) == 1;
    __syncthreads();
    if (is_last && id < m * n) c[id] = __ldcg(halves + threadIdx.x) + __ldcg(halves + 32 + threadIdx.x);
}
