// op: twice
// grid: count
// block: 1
__global__ void twice(const float* x, float* y, const long long* geometry) {
    const long long rank = geometry[0], *sizes = geometry + 1, *strides = geometry + 9;
    long long rest = blockIdx.x, place = 0;
    for (int axis = rank - 1; axis >= 0; rest /= sizes[axis--]) place += rest % sizes[axis] * strides[axis];
    y[blockIdx.x] = 2 * x[place];
}
