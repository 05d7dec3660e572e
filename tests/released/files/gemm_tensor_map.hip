// Never run: only its header is read.

// op: gemm
// types: f16
// requires: arch == sm_90
// tensor-map: map = a, 64, 64
// grid: n, m
// block: 128
template <typename T> __global__ void gemm(const __grid_constant__ CUtensorMap map, const T* b, T* c, int k) {}
