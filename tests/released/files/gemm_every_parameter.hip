// Takes every buffer and scalar of gemm, in an odd order, with capitals and without underscores.

// op: gemm
// types: f16 f16->f32
// grid: n, m, batch
// block: 1
#if !defined(HIPDRIVER) || !defined(HIPDRIVER_CPU)
#error "a macro is missing"
#endif
static_assert(HIPDRIVER_WAVE == warpSize);

template <typename T, typename Out>
__global__ void gemm(float beta, Out* D, const Out* C, const T* A, const T* B, int K, int N, int M, int batch,
                     long strideA, long strideB, long strideC, long strideD, int lda, int ldb, int ldc, int ldd,
                     int TransA, int TransB, float alpha, bool inPlace) {
    const int col = blockIdx.x, row = blockIdx.y, z = blockIdx.z;
    assert(N == gridDim.x && M == gridDim.y && batch == gridDim.z && inPlace == (C == D));
    float sum = 0;
    for (int i = 0; i < K && alpha != 0; ++i) {
        const float left = A[z * strideA + (TransA ? i * lda + row : row * lda + i)];
        const float right = B[z * strideB + (TransB ? col * ldb + i : i * ldb + col)];
        sum += left * right;
    }
    const float old = beta == 0 ? 0.0f : beta * float(C[z * strideC + row * ldc + col]);
    D[z * strideD + row * ldd + col] = Out(alpha * sum + old);
}
