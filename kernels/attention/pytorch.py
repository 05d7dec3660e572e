"""attention through PyTorch, which chooses among FlashAttention, cuDNN and its own kernels."""

import torch
from torch import Tensor

BSHD = 0


# op: attention
# types: f16 bf16 f32 f64
# layout: bshd bhsd
# requires: causal == 0 or seq_q <= seq_k
def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool, layout: int, kv_heads: int) -> Tensor:
    if layout == BSHD:
        q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    (_, heads, seq_q, _), seq_k = q.shape, k.shape[2]
    mask = None
    if causal and 1 < seq_q < seq_k:  # PyTorch's own mask is aligned at the top left.
        # A mask of booleans would not do: on an H100, it lets through a key whose score is large enough.
        mask = q.new_full((seq_q, seq_k), -torch.inf).triu(seq_k - seq_q + 1)
    o = torch.nn.functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal and seq_q == seq_k, scale=scale, enable_gqa=kv_heads != heads
    )
    return o.transpose(1, 2) if layout == BSHD else o
