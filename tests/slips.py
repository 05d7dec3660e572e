"""Wrong kernels beyond the corpus, each made from a right one by one edit. They and their labels are model-written."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Slip(NamedTuple):
    name: str
    verdicts: tuple[str, ...]
    kernel: str
    old: str
    new: str
    flags: str = ""
    """For `check`."""
    exposed_by: Callable | None = None
    """A condition that says which of the battery's cases show the slip, so that a quick test can run only those.

    It gets the fields of the case's problem, and its data sets as `data`. A slip that `check` finds within its first
    few cases needs none.
    """
    sanitize: bool = False
    """Whether the quick test needs the sanitizer, to see an access between the rows or just past the end."""


WRONG, FAULT, RACE = ("wrong",), ("fault",), ("race",)
WRONG_OR_FAULT = ("wrong", "fault")
"""For a wrong address that lies inside the buffer at some shapes, and outside it at others."""

NAIVE, TILED = "corpus/gemm_naive.hip", "corpus/gemm_tiled.hip"
BLOCK, ONLINE = "corpus/softmax_block.hip", "corpus/softmax_online.hip"
BACKWARD, ATOMIC = "corpus/softmax_backward.hip", "corpus/getitem_atomic.hip"
TRANSPOSE, FLAT = "corpus/transpose_tiled.hip", "corpus/transpose_flat.hip"


def is_inexact(scale):
    """Whether a scale is of ordinary size, and has more digits than f32 holds, as 0.1 has."""
    return abs(scale) > 0.01 and float(np.float32(scale)) != scale


SLIPS = [
    # gemm
    Slip("f64 sums in f32", WRONG, NAIVE, "using type = double", "using type = float", "--dtype f64"),
    Slip("alpha passes through f32", WRONG, NAIVE, "Acc(alpha) *", "float(alpha) *", "--dtype f64",
         exposed_by=lambda p: is_inexact(p.alpha) and p.beta == 0),
    Slip("alpha passes through f16", WRONG, NAIVE, "Acc(alpha) *", "Acc(T(Acc(alpha))) *", "--dtype f16",
         exposed_by=lambda p: is_inexact(p.alpha) and p.m * p.n > 30),
    Slip("a negative beta is skipped", WRONG, NAIVE, "beta != 0", "beta > 0", "--dtype f32",
         exposed_by=lambda p: p.beta <= -1),
    Slip("a small alpha counts as 0", WRONG, NAIVE, "alpha != 0", "fabs(alpha) > 1e-6", "--dtype f32",
         exposed_by=lambda p: 0 < abs(p.alpha) < 1e-6),
    Slip("a small beta counts as 0", WRONG, NAIVE, "beta != 0", "fabs(beta) > 1e-6", "--dtype f32",
         exposed_by=lambda p: 0 < abs(p.beta) < 1e-6),
    Slip("alpha 0 leaves C alone", WRONG, NAIVE, "Acc sum = 0;", "Acc sum = 0; if (alpha == 0 && beta != 0) return;", "--dtype f32",
         exposed_by=lambda p: p.alpha == 0 and p.beta not in (0, 1)),
    Slip("rounds before adding C", WRONG, NAIVE, "= Acc(alpha) * sum;", "= Acc(T(Acc(alpha) * sum));", "--dtype bf16",
         exposed_by=lambda p: min(abs(p.alpha), abs(p.beta)) >= 0.5 and p.m * p.n > 30 and "random" in p.data),
    Slip("rounds before alpha", WRONG, NAIVE, "Acc(alpha) * sum", "Acc(alpha) * Acc(T(sum))", "--dtype f16",
         exposed_by=lambda p: is_inexact(p.alpha) and p.m * p.n > 30 and "random" in p.data),
    Slip("products are rounded", WRONG, NAIVE, "+= left * right", "+= Acc(T(left * right))", "--dtype bf16"),
    Slip("B takes A's stride", WRONG_OR_FAULT, NAIVE, "blockIdx.z * stride_b", "blockIdx.z * stride_a", "--dtype f32",
         exposed_by=lambda p: p.batch > 1 and p.stride_a != p.stride_b and p.alpha != 0),
    Slip("C's batches are packed", FAULT, NAIVE, "blockIdx.z * stride_c", "blockIdx.z * m * ldc", "--dtype f32",
         exposed_by=lambda p: p.batch > 1 and p.stride_c > p.m * p.ldc, sanitize=True),
    Slip("stride 0 means packed", FAULT, NAIVE, "z * stride_b;", "z * (stride_b ? stride_b : ldb * (trans_b ? n : k));", "--dtype f32",
         exposed_by=lambda p: p.batch > 1 and p.stride_b == 0 and p.alpha != 0, sanitize=True),
    Slip("only one transpose at a time", WRONG_OR_FAULT, NAIVE, "(trans_b ?", "(trans_b && !trans_a ?", "--dtype f32",
         exposed_by=lambda p: p.trans_a and p.trans_b and min(p.n, p.k) > 1 and p.alpha != 0),
    Slip("a transposed A is packed", FAULT, NAIVE, "i * lda + row", "i * m + row", "--dtype f32",
         exposed_by=lambda p: p.trans_a and p.lda > p.m and p.k > 1 and p.alpha != 0, sanitize=True),
    Slip("the row is a short", FAULT, NAIVE, "row = blockIdx.y * 16 + threadIdx.y", "row = short(blockIdx.y * 16 + threadIdx.y)", "--dtype f32",
         exposed_by=lambda p: p.m > 2**15),
    Slip("k stops at 8192", WRONG, NAIVE, "i < k;", "i < min(k, 8192);", "--dtype f32",
         exposed_by=lambda p: p.k > 8192),
    Slip("one term in 4096 is lost", WRONG, NAIVE, "sum += left", "if (i % 4096 != 4095) sum += left", "--dtype bf16",
         exposed_by=lambda p: p.k >= 4096 and "integers" in p.data),
    Slip("a row's offset is an int", FAULT, NAIVE, "row * ldc + col", "int(row * ldc) + col", "--dtype f32 --strict",
         exposed_by=lambda p: (p.m - 1) * p.ldc >= 2**31),
    Slip("k 0 leaves C alone", WRONG, NAIVE, "col >= n) return", "col >= n || k == 0) return", "--dtype f32 --strict",
         exposed_by=lambda p: p.k == 0 and p.m * p.n > 0 and p.beta != 1),
    Slip("infinity is clamped", WRONG, NAIVE, "T(result)", "T(fmin(result, Acc(65504)))", "--dtype f32"),
    Slip("a zero is no mask", WRONG, TILED, "col < n && step + ty < k ? float(b[(step + ty) * ldb + col]) : 0.0f", "col < n && step + ty < k ? float(b[(step + ty) * ldb + col]) : right[ty][tx]"),
    Slip("an input is scratch", FAULT, TILED, "float old =", "if (row == 0 && col == 0 && k > 40) *(T*)a = T(0.f); float old ="),
    Slip("edge threads leave early", WRONG, TILED, "float sum = 0;", "float sum = 0; if (row >= m || col >= n) return;"),
    Slip("vectors need whole rows", FAULT, "corpus/gemm_float4.hip", "// requires: K % 4 == 0", "// requires: K % 2 == 0"),
    Slip("the sum starts unset", WRONG, "corpus/gemm_wave_dot.hip", "float sum = 0;", "float sum;"),
    Slip("no conjugate", WRONG, "methods/gemm_complex.hip", "trans_a == 2 ?", "trans_a == 3 ?",
         exposed_by=lambda p: p.trans_a == 2 and p.alpha != 0),
    Slip("an imaginary beta is 0", WRONG, "methods/gemm_complex.hip", " && beta.y == 0", "",
         exposed_by=lambda p: complex(p.beta).real == 0 and complex(p.beta).imag != 0),
    Slip("i8 sums in f32", WRONG, "methods/gemm_int8.hip", "int sum = 0", "float sum = 0",
         exposed_by=lambda p: p.k > 4096 and "positive" in p.data),
    Slip("-128 is -127", WRONG, "methods/gemm_int8.hip", "a[id / n * k + i] *", "max(int(a[id / n * k + i]), -127) *",
         exposed_by=lambda p: p.m * p.k > 500 and "random" in p.data),
    Slip("split k adds without atomics", RACE, "methods/gemm_split_atomics.hip", "atomicAdd(c + id, alpha * sum)", "c[id] += alpha * sum"),
    Slip("no fence before the ticket", RACE, "methods/gemm_last_block_sums.hip", "__threadfence();", ""),
    Slip("a wave in step, but not volatile", RACE, "methods/gemm_volatile_tail.hip", "volatile float*", "float*"),
    # softmax
    Slip("the maximum starts at -10000", WRONG, BLOCK, "top = -INFINITY", "top = -1e4f"),
    Slip("the maximum starts at -65504", WRONG, BLOCK, "top = -INFINITY", "top = -65504.f", "--strict"),
    Slip("the maximum sees only the head", WRONG, BLOCK, "i < length; i += 128) top", "i < min(length, 1024); i += 128) top", "--dtype f32",
         exposed_by=lambda p: p.length > 1024 and "peak" in p.data),
    Slip("an epsilon in the sum", WRONG, BLOCK, "/ sum;", "/ (sum + 1e-5f);"),
    Slip("the sum is kept in f16", WRONG, BLOCK, "sum += expf(float(x[i * inner]) - top)", "sum = T(sum + expf(float(x[i * inner]) - top))", "--dtype f16"),
    Slip("exponentials are rounded", WRONG, BLOCK, "alpha * expf(float(x[i * inner]) - top)", "alpha * float(T(expf(float(x[i * inner]) - top)))", "--dtype bf16"),
    Slip("the shift is rounded", WRONG, BLOCK, "alpha * expf(float(x[i * inner]) - top)", "alpha * expf(float(T(float(x[i * inner]) - top)))", "--dtype f16"),
    Slip("small results are cut off", WRONG, BLOCK, "alpha * expf(float(x[i * inner]) - top)", "alpha * expf(fmaxf(float(x[i * inner]) - top, -50.f))"),
    Slip("y is read at beta 0", WRONG, BLOCK, "beta == 0 ? value : ", ""),
    Slip("alpha is dropped beside beta", WRONG, BLOCK, ": value + beta", ": value / (alpha ? alpha : 1) + beta", "--dtype f32",
         exposed_by=lambda p: p.alpha not in (0, 1) and abs(p.beta) >= 0.5),
    Slip("the block's row is a short", FAULT, BLOCK, "size_t(blockIdx.x / inner)", "size_t(short(blockIdx.x / inner))", "--dtype f32",
         exposed_by=lambda p: p.outer > 2**15),
    Slip("the lanes' sums are not rescaled", WRONG, ONLINE, "other_sum * rescale(other_top, next)", "other_sum"),
    Slip("f64 through expf", WRONG, "methods/softmax_serial.hip", "y[i] = exp(", "y[i] = expf(", "--dtype f64"),
    Slip("the total starts unset", WRONG, "methods/softmax_fast.hip", "if (threadIdx.x == 0) total = 0;", ""),
    Slip("an offset of a million", WRONG, "methods/softmax_logsumexp.hip", "softmax", "softmax", "--strict"),
    Slip("backward rounds the dot product", WRONG, BACKWARD, "- dot)", "- float(T(dot)))", "--dtype f16"),
    Slip("backward overwrites dx", WRONG, BACKWARD, "beta == 0 ?", "beta != 1 ?"),
    Slip("log backward sums y dy", WRONG, "methods/softmax_log_backward.hip", "sum += float(dy[start + i])", "sum += float(dy[start + i]) * expf(float(y[start + i]))"),
    # transpose
    Slip("-0 becomes 0", WRONG, TRANSPOSE, "= tile[threadIdx.x][i]", "= tile[threadIdx.x][i] + T(0)", "--dtype f32"),
    Slip("batches are square", WRONG_OR_FAULT, TRANSPOSE, "y += size_t(blockIdx.z) * rows * cols", "y += size_t(blockIdx.z) * rows * rows"),
    Slip("the tile is too narrow", RACE, TRANSPOSE, "tile[32][33]", "tile[32][31]"),
    Slip("zeros are not written", WRONG, FLAT, "y[image", "if (float(x[id]) != 0) y[image", "--dtype u16"),
    Slip("bf16 passes through f32", WRONG, FLAT, "= x[id]", "= T(float(x[id]))", "--dtype bf16"),
    Slip("a short holds the column", FAULT, FLAT, "col = rest - row * cols", "col = short(rest - row * cols)", "--dtype f32",
         exposed_by=lambda p: p.cols > 2**15),
    Slip("a division in f32", WRONG_OR_FAULT, FLAT, "row = rest / cols", "row = int(rest * (1.0f / cols))", "--dtype f32",
         exposed_by=lambda p: p.rows > 1 and int(np.float32(p.cols) * (1 / np.float32(p.cols))) == 0),
    # getitem
    Slip("the flag is never raised", WRONG, ATOMIC, "error[0] = -1;", ""),
    Slip("the flag is 1", WRONG, ATOMIC, "error[0] = -1", "error[0] = 1"),
    Slip("a good index clears the flag", RACE, ATOMIC, "if (target < 0)", "if (id == 0) atomicExch(error, 0); if (target < 0)"),
    Slip("-size is refused", WRONG, ATOMIC, "target < -dx_rows", "target <= -dx_rows"),
    Slip("it stores", WRONG, ATOMIC, "atomicAdd(", "atomicExch(", "--dtype f32"),
    Slip("f64 passes through f32", WRONG, ATOMIC, "dy[id])", "T(float(dy[id])))", "--dtype f64"),
    Slip("tiny gradients are skipped", WRONG, ATOMIC, "    atomicAdd", "    if (fabs(dy[id]) > 1e-8) atomicAdd"),
    Slip("i64 indices are cut", WRONG, "methods/getitem_half_swap.hip", "long long target", "int target"),
    Slip("dx is taken as packed", FAULT, "methods/getitem_half_swap.hip", "* dx_stride", "* width"),
    Slip("the swap is tried once", WRONG, "methods/getitem_half_swap.hip", "while (seen != expected)", "while (false)"),
    Slip("dx is overwritten", WRONG, "methods/getitem_gather.hip", "float(dx[id]) + sum", "sum"),
    Slip("f32 was promised", WRONG, "methods/getitem_gather.hip", "sum += float(dy[row * width + id % width])", "sum = T(sum + float(dy[row * width + id % width]))"),
]  # fmt: skip
