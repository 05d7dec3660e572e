"""gemm through PyTorch, and so through cuBLAS or hipBLASLt."""

import torch
from torch import Tensor


# op: gemm
# types: f32 f64 f16 bf16 c64 c128
def product(a: Tensor, b: Tensor, c: Tensor, trans_a: int, trans_b: int, alpha: float, beta: float, batch: int) -> None:
    product_into(a, b, c, c, trans_a, trans_b, alpha, beta, batch)


# op: gemm
# types: f32 f64 f16 bf16
def product_into(
    a: Tensor, b: Tensor, c: Tensor, d: Tensor, trans_a: int, trans_b: int, alpha: float, beta: float, batch: int
) -> None:
    _sum_in_full_precision()
    a, b = _turned(a, trans_a), _turned(b, trans_b)
    if batch == 1:
        torch.addmm(c[0], a[0], b[0], alpha=alpha, beta=beta, out=d[0])
    else:
        torch.baddbmm(c, a, b, alpha=alpha, beta=beta, out=d)


# op: gemm
# types: f32 f16 bf16
# requires: bias_dtype == out_dtype
def with_bias(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    _sum_in_full_precision()
    return torch.addmm(bias, a, b)


# op: gemm
# types: e4m3->bf16 e4m3->f16 e4m3->f32
# requires: trans_b == 1 and k % 16 == 0 and n % 16 == 0 and lda == k and ldb == k
def fp8(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, c: Tensor) -> None:
    torch._scaled_mm(a, b.T, scale_a, scale_b, out_dtype=c.dtype, out=c)


# op: gemm
# types: e4m3->bf16
# scales: vector
# requires: trans_b == 1 and k % 16 == 0 and n % 16 == 0 and lda == k and ldb == k and arch != cpu
def fp8_with_vectors(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor) -> Tensor:
    return torch._scaled_mm(a, b.T, scale_a[:, None], scale_b[None, :], out_dtype=torch.bfloat16)


def _turned(matrix: Tensor, trans: int) -> Tensor:
    return (matrix, matrix.mT, matrix.mH)[trans]


def _sum_in_full_precision() -> None:
    """PyTorch otherwise lets cuBLAS add the parts of a split sum in 16 bits."""
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
