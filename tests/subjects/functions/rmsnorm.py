import torch
import triton
import triton.language as tl


@triton.jit
def rmsnorm_row(x, weight, y, stride, cols, eps, BLOCK: tl.constexpr):
    start = tl.program_id(0).to(tl.int64) * stride
    at = tl.arange(0, BLOCK)
    values = tl.load(x + start + at, mask=at < cols, other=0).to(tl.float32)
    rstd = 1 / tl.sqrt(tl.sum(values * values, axis=0) / cols + eps)
    scale = tl.load(weight + at, mask=at < cols).to(tl.float32)
    tl.store(y + start + at, values * rstd * scale, mask=at < cols)


# op: rmsnorm
def rmsnorm(x, weight, eps=1e-6):
    rows, cols = x.shape
    if cols > 16384:
        raise ValueError("a row must fit in one block")
    y = torch.empty_like(x)
    rmsnorm_row[(rows,)](x, weight, y, x.stride(0), cols, eps, BLOCK=triton.next_power_of_2(cols))
    return y
