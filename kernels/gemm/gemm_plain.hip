// One thread for each element of D. It takes every problem, and is here to be obviously right.

// op: gemm
// types: f32 f64 f16 bf16 c64 c128 i8->i32 f16->f32 bf16->f32
// grid: cdiv(batch * m * n, 256)
// block: 256
// align: 1
#include <hipdriver/kit.h>

using namespace kit;

template <typename T, typename Out>
__global__ void gemm_plain(const T* a, const T* b, const Out* c, Out* d, Size m, Size n, Size k, Size batch,
                           Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
                           int trans_a, int trans_b, Wide<T> alpha, Wide<T> beta) {
    const Size id = thread_in_grid(), col = id % n, row = id / n % m, z = id / n / m;
    if (z >= batch) return;
    Wide<T> sum{};
    for (Size i = 0; i < k && !is_zero(alpha); ++i) {
        const Wide<T> left(a[z * stride_a + (trans_a ? i * lda + row : row * lda + i)]);
        const Wide<T> right(b[z * stride_b + (trans_b ? col * ldb + i : i * ldb + col)]);
        sum = multiply_add(conjugate_if(trans_a == 2, left), conjugate_if(trans_b == 2, right), sum);
    }
    d[z * stride_d + row * ldd + col] = blend(sum, alpha, beta, c + z * stride_c + row * ldc + col);
}
