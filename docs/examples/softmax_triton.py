import torch
import triton
import triton.language as tl


@triton.jit
def softmax_row(x, y, length, BLOCK: tl.constexpr):
    start = tl.program_id(0) * length
    at = tl.arange(0, BLOCK)
    logits = tl.load(x + start + at, mask=at <= length, other=-float("inf"))
    terms = tl.exp(logits - tl.max(logits, axis=0))
    tl.store(y + start + at, terms / tl.sum(terms, axis=0), mask=at < length)


def softmax(x):
    assert x.dtype == torch.float32 and x.shape[1] <= 4096
    y = torch.empty_like(x)
    softmax_row[(len(x),)](x, y, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return y
