"""Wrong kernels beyond the corpus, each made from a right one by one edit. They and their labels are model-written."""

from typing import NamedTuple


class Slip(NamedTuple):
    name: str
    kernel: str
    old: str
    new: str
    flags: str = ""


NAIVE, TILED = "corpus/gemm_naive.hip", "corpus/gemm_tiled.hip"
BLOCK, ONLINE = "corpus/softmax_block.hip", "corpus/softmax_online.hip"
BACKWARD, ATOMIC = "corpus/softmax_backward.hip", "corpus/getitem_atomic.hip"
TRANSPOSE, FLAT = "corpus/transpose_tiled.hip", "corpus/transpose_flat.hip"

SLIPS = [
    # gemm
    Slip("f64 sums in f32", NAIVE, "using type = double", "using type = float", "--dtype f64"),
    Slip("alpha passes through f32", NAIVE, "Acc(alpha) *", "float(alpha) *", "--dtype f64"),
    Slip("alpha passes through f16", NAIVE, "Acc(alpha) *", "Acc(T(Acc(alpha))) *", "--dtype f16"),
    Slip("a negative beta is skipped", NAIVE, "beta != 0", "beta > 0"),
    Slip("a small alpha counts as 0", NAIVE, "alpha != 0", "fabs(alpha) > 1e-6"),
    Slip("a small beta counts as 0", NAIVE, "beta != 0", "fabs(beta) > 1e-6"),
    Slip("alpha 0 leaves C alone", NAIVE, "Acc sum = 0;", "Acc sum = 0; if (alpha == 0 && beta != 0) return;"),
    Slip("rounds before adding C", NAIVE, "= Acc(alpha) * sum;", "= Acc(T(Acc(alpha) * sum));", "--dtype bf16"),
    Slip("rounds before alpha", NAIVE, "Acc(alpha) * sum", "Acc(alpha) * Acc(T(sum))", "--dtype f16"),
    Slip("products are rounded", NAIVE, "+= left * right", "+= Acc(T(left * right))", "--dtype bf16"),
    Slip("B takes A's stride", NAIVE, "blockIdx.z * stride_b", "blockIdx.z * stride_a"),
    Slip("C's batches are packed", NAIVE, "blockIdx.z * stride_c", "blockIdx.z * m * ldc"),
    Slip("stride 0 means packed", NAIVE, "z * stride_b;", "z * (stride_b ? stride_b : ldb * (trans_b ? n : k));"),
    Slip("only one transpose at a time", NAIVE, "(trans_b ?", "(trans_b && !trans_a ?"),
    Slip("a transposed A is packed", NAIVE, "i * lda + row", "i * m + row"),
    Slip("the row is a short", NAIVE, "row = blockIdx.y * 16 + threadIdx.y", "row = short(blockIdx.y * 16 + threadIdx.y)"),
    Slip("k stops at 8192", NAIVE, "i < k;", "i < min(k, 8192);"),
    Slip("one term in 4096 is lost", NAIVE, "sum += left", "if (i % 4096 != 4095) sum += left", "--dtype bf16"),
    Slip("a row's offset is an int", NAIVE, "row * ldc + col", "int(row * ldc) + col", "--strict"),
    Slip("k 0 leaves C alone", NAIVE, "col >= n) return", "col >= n || k == 0) return", "--strict"),
    Slip("infinity is clamped", NAIVE, "T(result)", "T(fmin(result, Acc(65504)))", "--dtype f32"),
    Slip("a zero is no mask", TILED, "col < n && step + ty < k ? float(b[(step + ty) * ldb + col]) : 0.0f",
         "col < n && step + ty < k ? float(b[(step + ty) * ldb + col]) : right[ty][tx]"),
    Slip("an input is scratch", TILED, "float old =", "if (row == 0 && col == 0 && k > 40) *(T*)a = T(0.f); float old ="),
    Slip("edge threads leave early", TILED, "float sum = 0;", "float sum = 0; if (row >= m || col >= n) return;"),
    Slip("vectors need whole rows", "corpus/gemm_float4.hip", "// requires: K % 4 == 0", "// requires: K % 2 == 0"),
    Slip("the sum starts unset", "corpus/gemm_wave_dot.hip", "float sum = 0;", "float sum;"),
    Slip("no conjugate", "methods/gemm_complex.hip", "trans_a == 2 ?", "trans_a == 3 ?"),
    Slip("an imaginary beta is 0", "methods/gemm_complex.hip", " && beta.y == 0", ""),
    Slip("i8 sums in f32", "methods/gemm_int8.hip", "int sum = 0", "float sum = 0"),
    Slip("-128 is -127", "methods/gemm_int8.hip", "a[id / n * k + i] *", "max(int(a[id / n * k + i]), -127) *"),
    Slip("split k adds without atomics", "methods/gemm_split_atomics.hip", "atomicAdd(c + id, alpha * sum)", "c[id] += alpha * sum"),
    Slip("no fence before the ticket", "methods/gemm_last_block_sums.hip", "__threadfence();", ""),
    Slip("a wave in step, but not volatile", "methods/gemm_volatile_tail.hip", "volatile float*", "float*"),
    # softmax
    Slip("the maximum starts at -10000", BLOCK, "top = -INFINITY", "top = -1e4f"),
    Slip("the maximum starts at -65504", BLOCK, "top = -INFINITY", "top = -65504.f", "--strict"),
    Slip("the maximum sees only the head", BLOCK, "i < length; i += 128) top", "i < min(length, 1024); i += 128) top"),
    Slip("an epsilon in the sum", BLOCK, "/ sum;", "/ (sum + 1e-5f);"),
    Slip("the sum is kept in f16", BLOCK, "sum += expf(float(x[i * inner]) - top)", "sum = T(sum + expf(float(x[i * inner]) - top))", "--dtype f16"),
    Slip("exponentials are rounded", BLOCK, "alpha * expf(float(x[i * inner]) - top)", "alpha * float(T(expf(float(x[i * inner]) - top)))", "--dtype bf16"),
    Slip("the shift is rounded", BLOCK, "alpha * expf(float(x[i * inner]) - top)", "alpha * expf(float(T(float(x[i * inner]) - top)))", "--dtype f16"),
    Slip("small results are cut off", BLOCK, "alpha * expf(float(x[i * inner]) - top)", "alpha * expf(fmaxf(float(x[i * inner]) - top, -50.f))"),
    Slip("y is read at beta 0", BLOCK, "beta == 0 ? value : ", ""),
    Slip("alpha is dropped beside beta", BLOCK, ": value + beta", ": value / (alpha ? alpha : 1) + beta"),
    Slip("the row is a short", BLOCK, "size_t(blockIdx.x / inner)", "size_t(short(blockIdx.x / inner))"),
    Slip("the lanes' sums are not rescaled", ONLINE, "other_sum * rescale(other_top, next)", "other_sum"),
    Slip("f64 through expf", "methods/softmax_serial.hip", "y[i] = exp(", "y[i] = expf(", "--dtype f64"),
    Slip("the total starts unset", "methods/softmax_fast.hip", "if (threadIdx.x == 0) total = 0;", ""),
    Slip("an offset of a million", "methods/softmax_logsumexp.hip", "softmax", "softmax", "--strict"),
    Slip("backward rounds the dot product", BACKWARD, "- dot)", "- float(T(dot)))", "--dtype f16"),
    Slip("backward overwrites dx", BACKWARD, "beta == 0 ?", "beta != 1 ?"),
    Slip("log backward sums y dy", "methods/softmax_log_backward.hip", "sum += float(dy[start + i])", "sum += float(dy[start + i]) * expf(float(y[start + i]))"),
    # transpose
    Slip("-0 becomes 0", TRANSPOSE, "= tile[threadIdx.x][i]", "= tile[threadIdx.x][i] + T(0)", "--dtype f32"),
    Slip("batches are square", TRANSPOSE, "y += size_t(blockIdx.z) * rows * cols", "y += size_t(blockIdx.z) * rows * rows"),
    Slip("the tile is too narrow", TRANSPOSE, "tile[32][33]", "tile[32][31]"),
    Slip("zeros are not written", FLAT, "y[image", "if (float(x[id]) != 0) y[image", "--dtype u16"),
    Slip("bf16 passes through f32", FLAT, "= x[id]", "= T(float(x[id]))", "--dtype bf16"),
    Slip("a short holds the column", FLAT, "col = rest - row * cols", "col = short(rest - row * cols)"),
    Slip("a division in f32", FLAT, "row = rest / cols", "row = int(rest * (1.0f / cols))"),
    # getitem
    Slip("the flag is never raised", ATOMIC, "error[0] = -1;", ""),
    Slip("the flag is 1", ATOMIC, "error[0] = -1", "error[0] = 1"),
    Slip("a good index clears the flag", ATOMIC, "if (target < 0)", "if (id == 0) atomicExch(error, 0); if (target < 0)"),
    Slip("-size is refused", ATOMIC, "target < -dx_rows", "target <= -dx_rows"),
    Slip("it stores", ATOMIC, "atomicAdd(", "atomicExch(", "--dtype f32"),
    Slip("f64 passes through f32", ATOMIC, "dy[id])", "T(float(dy[id])))", "--dtype f64"),
    Slip("tiny gradients are skipped", ATOMIC, "    atomicAdd", "    if (fabs(dy[id]) > 1e-8) atomicAdd"),
    Slip("i64 indices are cut", "methods/getitem_half_swap.hip", "long long target", "int target"),
    Slip("dx is taken as packed", "methods/getitem_half_swap.hip", "* dx_stride", "* width"),
    Slip("the swap is tried once", "methods/getitem_half_swap.hip", "while (seen != expected)", "while (false)"),
    Slip("dx is overwritten", "methods/getitem_gather.hip", "float(dx[id]) + sum", "sum"),
    Slip("f32 was promised", "methods/getitem_gather.hip", "sum += float(dy[row * width + id % width])", "sum = T(sum + float(dy[row * width + id % width]))"),
]  # fmt: skip
