// op: rope
// types: f32 f16 bf16
// algorithm: full
// bind: count = tokens * heads * head_dim, table = heads * head_dim
// grid: cdiv(tokens * heads * head_dim, 64)
// block: 64
template <typename T> __global__ void back(const T* dy, T* dx, const T* cos, const T* sin, long long count, long long table) {
    const long long at = blockIdx.x * 64LL + threadIdx.x, other = at ^ 1;
    if (at >= count) return;
    const float turned = float(dy[other]) * float(sin[at % table]);
    dx[at] = T(float(dy[at]) * float(cos[at % table]) + (at < other ? turned : -turned));
}
