// One thread for each element of D. It takes every problem that has fp8, scales, a bias or an activation.

// op: gemm
// types: e4m3->bf16 e4m3->f16 e4m3->f32 e4m3 e4m3->e5m2 e5m2->bf16 e5m2->f16 e5m2->f32 e5m2->e4m3 e5m2 e4m3fnuz->bf16 e4m3fnuz->f16 e4m3fnuz->f32 e4m3fnuz e4m3fnuz->e5m2fnuz e5m2fnuz->bf16 e5m2fnuz->f16 e5m2fnuz->f32 e5m2fnuz->e4m3fnuz e5m2fnuz f32 f64 f16 bf16 f16->f32 bf16->f32 f16->e4m3 f16->e5m2 f16->e4m3fnuz f16->e5m2fnuz bf16->e4m3 bf16->e5m2 bf16->e4m3fnuz bf16->e5m2fnuz
// requires: fused
// define: B = b_dtype, Bias = bias_dtype
// grid: cdiv(batch * m * n, 256)
// block: 256
// align: 1
#include "fusion.h"

template <typename A, typename B, typename Out, typename Bias>
__global__ void gemm_fused_plain(const A* a, const B* b, const Out* c, Out* d, int m, int n, int k, Size batch,
                                 Size lda, Size ldb, Size ldc, Size ldd, Size stride_a, Size stride_b, Size stride_c, Size stride_d,
                                 int trans_a, int trans_b, SumOf<A> alpha, SumOf<A> beta,
                                 const float* scale_a, const float* scale_b, const float* scale_d, const Bias* bias,
                                 int scaling_a, int scaling_b, bool has_scale_d, bool has_bias, int activation) {
    using Sum = SumOf<A>;
    const Size id = thread_in_grid(), col = id % n, row = id / n % m, z = id / n / m;
    if (z >= batch) return;
    const Scales scales_a{scale_a, scaling_a, m, k, trans_a == 0}, scales_b{scale_b, scaling_b, n, k, trans_b != 0};
    Sum sum = 0;
    for (Size first = 0; first < k && alpha != 0; first += SCALE_BLOCK) {
        Sum part = 0;
        for (Size i = first; i < min(first + SCALE_BLOCK, Size(k)); ++i) {
            const Sum left = Sum(a[z * stride_a + (trans_a ? i * lda + row : row * lda + i)]);
            const Sum right = Sum(b[z * stride_b + (trans_b ? col * ldb + i : i * ldb + col)]);
            part += left * right;
        }
        sum += part * scales_a.of_block(z, row, first / SCALE_BLOCK) * scales_b.of_block(z, col, first / SCALE_BLOCK);
    }
    const Output<Out, Sum> plain{c + z * stride_c, d + z * stride_d, m, n, ldc, ldd, alpha, beta};
    FusedOutput<Out, Bias, Sum>{plain, scales_a, scales_b, bias, scale_d, activation}.template store<1>(row, col, {sum});
}
