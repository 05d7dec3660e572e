import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["heads", "kv_heads", "seq_q", "seq_k", "causal"])
def flash(q, k, v, o, heads, kv_heads, seq_q, seq_k, scale, causal, DIM: tl.constexpr, TILE: tl.constexpr):
    tiles = tl.cdiv(seq_q, TILE)
    pair = (tl.program_id(0) // tiles).to(tl.int64)
    kv_pair = pair // heads * kv_heads + pair % heads // (heads // kv_heads)
    rows = tl.program_id(0) % tiles * TILE + tl.arange(0, TILE)
    dims = tl.arange(0, DIM)[None, :]
    queries = tl.load(q + (pair * seq_q + rows[:, None]) * DIM + dims, mask=rows[:, None] < seq_q, other=0)
    last_key = tl.where(causal != 0, rows + seq_k - seq_q, seq_k - 1)

    top = tl.full([TILE], -float("inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    result = tl.zeros([TILE, DIM], tl.float32)
    for start in range(0, seq_k, TILE):
        keys = start + tl.arange(0, TILE)
        places = (kv_pair * seq_k + keys[:, None]) * DIM + dims
        scores = tl.dot(queries, tl.trans(tl.load(k + places, mask=keys[:, None] < seq_k, other=0))) * scale
        scores = tl.where((keys[None, :] <= last_key[:, None]) & (keys[None, :] < seq_k), scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, axis=1))
        shift = tl.where(new_top == -float("inf"), 0, new_top)
        weights = tl.exp(scores - shift[:, None])
        correction = tl.exp(top - shift)
        values = tl.load(v + places, mask=keys[:, None] < seq_k, other=0)
        result = result * correction[:, None] + tl.dot(weights.to(values.dtype), values)
        total = total * correction + tl.sum(weights, axis=1)
        top = new_top
    result /= tl.where(total == 0, 1, total)[:, None]
    tl.store(o + (pair * seq_q + rows[:, None]) * DIM + dims, result, mask=rows[:, None] < seq_q)


# op: attention
# types: f16 bf16
# layout: bhsd
def attention(q, k, v, scale, causal):
    batch, heads, seq_q, head_dim = q.shape
    _, kv_heads, seq_k, _ = k.shape
    assert head_dim in (16, 32, 64, 128)
    o = torch.empty_like(q)
    grid = (batch * heads * triton.cdiv(seq_q, 16),)
    flash[grid](q, k, v, o, heads, kv_heads, seq_q, seq_k, scale, int(causal), DIM=head_dim, TILE=16, num_warps=1)
    return o
