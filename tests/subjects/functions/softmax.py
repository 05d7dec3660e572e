import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(x, y, length, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    at = tl.arange(0, BLOCK)
    largest = tl.full([BLOCK], -float("inf"), tl.float32)
    for start in range(0, length, BLOCK):
        values = tl.load(x + row * length + start + at, mask=start + at < length, other=-float("inf"))
        largest = tl.maximum(largest, values.to(tl.float32))
    top = tl.max(largest, axis=0)
    sums = tl.zeros([BLOCK], tl.float32)
    for start in range(0, length, BLOCK):
        values = tl.load(x + row * length + start + at, mask=start + at < length, other=-float("inf"))
        sums += tl.exp(values.to(tl.float32) - top)
    total = tl.sum(sums, axis=0)
    for start in range(0, length, BLOCK):
        values = tl.load(x + row * length + start + at, mask=start + at < length)
        tl.store(y + row * length + start + at, tl.exp(values.to(tl.float32) - top) / total, mask=start + at < length)


# op: softmax
def softmax(x):
    assert x.is_cuda
    y = torch.empty_like(x)
    softmax_rows[(x.shape[0],)](x, y, x.shape[1], BLOCK=256)
    return y
