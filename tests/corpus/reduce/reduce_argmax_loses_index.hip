// op: reduce
// algorithm: max
// grid: outer
// block: 64
__global__ void argmax_rows(const float* x, float* y, long long* index, int length) {
    __shared__ float best[64];
    __shared__ int where[64];
    const float* row = x + (long)blockIdx.x * length;
    const int t = threadIdx.x;
    float mine = -INFINITY;
    int at = 0;
    for (int i = t; i < length; i += 64)
        if (row[i] >= mine) mine = row[i], at = i;
    best[t] = mine;
    where[t] = at;
    for (int half = 32; half > 0; half /= 2) {
        __syncthreads();
        if (t < half && best[t + half] > best[t]) {
            best[t] = best[t + half];
            where[t] = t + half;
        }
    }
    if (t == 0) y[blockIdx.x] = best[0], index[blockIdx.x] = where[0];
}
