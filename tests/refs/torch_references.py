"""PyTorch code of the kind that models have, for tests of references that are written in it."""

import math

import torch
import torch.nn.functional as F


def llama_rmsnorm(hidden, weight):
    input_dtype = hidden.dtype
    hidden = hidden.to(torch.float32)
    variance = hidden.pow(2).mean(-1, keepdim=True)
    hidden = hidden * torch.rsqrt(variance + 1e-6)
    return weight * hidden.to(input_dtype)


def gemma_rmsnorm(x, weight):
    wide = x.float()
    output = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
    return (output * (1.0 + weight.float())).type_as(x)


def add_rmsnorm(x, residual, weight):
    dtype = x.dtype
    x = x.to(torch.float32) + residual.to(torch.float32)
    residual = x.to(dtype)
    x = x * torch.rsqrt(x.pow(2).mean(dim=-1, keepdim=True) + 1e-6)
    return x.to(dtype) * weight, residual


def rotate_half(x):
    return torch.cat((-x[..., x.shape[-1] // 2 :], x[..., : x.shape[-1] // 2]), dim=-1)


def llama_rotary(q):
    length, dim = q.size(-2), q.size(-1)
    inverse = 1.0 / (10000 ** (torch.arange(0, dim, 2, dtype=torch.int64, device=q.device).float() / dim))
    angles = (inverse[:, None] @ torch.arange(length, device=q.device)[None, :].float()).transpose(0, 1)
    angles = torch.cat((angles, angles), dim=-1)
    cos, sin = angles.cos().to(dtype=q.dtype), angles.sin().to(dtype=q.dtype)
    return q * cos.unsqueeze(0) + rotate_half(q) * sin.unsqueeze(0)


def cached_rotary(x, cache):
    positions = torch.tensor([3, 0, 2, 2, 1])
    cos, sin = cache.index_select(0, positions).chunk(2, dim=-1)
    cos, sin = cos.unsqueeze(-2).to(x.dtype), sin.unsqueeze(-2).to(x.dtype)
    first, second = x[..., ::2], x[..., 1::2]
    return torch.stack((first * cos - second * sin, second * cos + first * sin), dim=-1).flatten(-2)


def swiglu(x):
    half = x.shape[-1] // 2
    return F.silu(x[..., :half]) * x[..., half:]


def repeat_kv(x, times):
    batch, heads, length, dim = x.shape
    return x[:, :, None, :, :].expand(batch, heads, times, length, dim).reshape(batch, heads * times, length, dim)


def eager_attention(q, k, v):
    k, v = repeat_kv(k, 2), repeat_kv(v, 2)
    mask = torch.full((q.size(2), k.size(2)), torch.finfo(q.dtype).min, dtype=q.dtype, device=q.device).triu(1)
    weights = torch.matmul(q, k.transpose(2, 3)) * q.size(-1) ** -0.5 + mask[None, None]
    weights = F.softmax(weights, dim=-1, dtype=torch.float32).to(q.dtype)
    weights = F.dropout(weights, p=0.1, training=False)
    return torch.matmul(weights, v).transpose(1, 2).contiguous()


def masked_attention(q, k, v):
    scores = torch.einsum("bhqd,bhkd->bhqk", q, k) / math.sqrt(q.size(-1))
    seen = torch.tril(torch.ones(q.size(2), k.size(2), dtype=torch.bool, device=q.device))
    return scores.masked_fill(~seen, float("-inf")).softmax(-1) @ v


def tiled_attention(q, k, v):
    top = torch.full((*q.shape[:-1], 1), -math.inf)
    total, out = torch.zeros_like(top), torch.zeros(q.shape)
    for keys, values in zip(k.float().split(4, dim=2), v.float().split(4, dim=2), strict=True):
        scores = q.float() @ keys.mT
        new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
        weights, fading = (scores - new_top).exp_(), (top - new_top).exp()
        total.mul_(fading).add_(weights.sum(-1, keepdim=True))
        out.mul_(fading).add_(weights @ values)
        top = new_top
    return (out / total).to(q.dtype)


def top_gates(logits):
    weights, experts = torch.topk(logits.float().softmax(dim=-1), 2, dim=-1)
    weights /= weights.sum(dim=-1, keepdim=True)
    return weights.to(logits.dtype), experts.to(torch.int32)


def experts(x, router, matrices):
    weights, chosen = (x.float() @ router.float()).softmax(-1).topk(2)
    routes = F.one_hot(chosen, num_classes=len(matrices)).permute(2, 1, 0)
    out = torch.zeros_like(x)
    for matrix, route in zip(matrices, routes, strict=True):
        slot, token = torch.where(route)
        out.index_add_(0, token, ((x[token] @ matrix) * weights[token, slot, None]).to(x.dtype))
    return out


def to_int8(x):
    scale = x.abs().amax(dim=-1, keepdim=True).float().clamp(min=1e-10) / 127
    return (x / scale).round().clamp(-128, 127).to(torch.int8), scale


def to_fp8(x):
    limits = torch.finfo(torch.float8_e4m3fn)
    groups = x.float().view(x.size(0), -1, 4)
    scale = groups.abs().max(dim=-1, keepdim=True)[0].clamp(min=1e-10) / limits.max
    return (groups / scale).clamp(min=limits.min, max=limits.max).to(torch.float8_e4m3fn).view_as(x), scale.squeeze(-1)


def packed_nibbles(x):
    levels = (x.float() * 2).round().clamp(-8, 7).to(torch.int8).add(8).to(torch.uint8)
    return levels[:, ::2] | (levels[:, 1::2] << 4)


def adam(parameter, gradient, mean, square):
    mean.lerp_(gradient, 0.1)
    square.abs_().mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    return parameter.addcdiv_(mean, square.sqrt().add_(1e-2), value=-1e-3), mean, square


def writes_through_views(x, y):
    rows = x.t()
    rows[1] += y[:, 0]
    x.view(-1)[::5].neg_()
    x.diagonal().fill_(0.1)
    x[2, 3:] = y[0, :-3] * 3
    copy = rows.reshape(-1)  # A copy, since the rows are not contiguous.
    copy.zero_()
    y.contiguous().float().mul_(2)  # These two return y itself if it is in f32.
    left, right = x.chunk(2, dim=1)
    left.sub_(right)
    x[x.shape[0] - 1].copy_(y[1])
    return rows, copy


def keeps_strides(x):
    doubled = x.t() * 2
    doubled.t().view(-1)[3] = 7
    doubled.unsqueeze_(0).transpose_(0, 2)
    return doubled + 1


def fills_rows(x):
    out = torch.empty(x.shape, dtype=x.dtype, device="cpu")
    for row in range(len(x)):
        torch.mul(x[row], x[row - 1], out=out[row])
    out[x > 0.5] = -1
    return out


def labels(count, classes):
    return torch.arange(count) * 3 % classes


X, ROW = (6, 16), (16,)
QKV = [(2, 2, 8, 8)] * 3
IMAGE = (2, 4, 7, 9)
sdpa = F.scaled_dot_product_attention

CASES = {
    "llama_rmsnorm": (llama_rmsnorm, X, ROW),
    "gemma_rmsnorm": (gemma_rmsnorm, X, ROW),
    "add_rmsnorm": (add_rmsnorm, X, X, ROW),
    "llama_rotary": (llama_rotary, (2, 9, 16)),
    "cached_rotary": (cached_rotary, (5, 2, 8), (4, 8)),
    "swiglu": (swiglu, X),
    "eager_attention": (eager_attention, (2, 4, 8, 8), *QKV[1:]),
    "masked_attention": (masked_attention, *QKV),
    "tiled_attention": (tiled_attention, *QKV),
    "sdpa": (sdpa, *QKV),
    "sdpa_causal": (lambda q, k, v: sdpa(q[:, :, :5], k, v, is_causal=True, scale=0.3), *QKV),
    "sdpa_bias": (lambda q, k, v, bias: sdpa(q, k, v, attn_mask=bias), *QKV, (8, 8)),
    "sdpa_mask": (lambda q, k, v: sdpa(q, k, v, attn_mask=torch.ones(8, 8).triu().bool()), *QKV),
    "top_gates": (top_gates, X),
    "experts": (experts, (6, 4), (4, 3), (3, 4, 4)),
    "to_int8": (to_int8, X),
    "to_fp8": (to_fp8, X),
    "packed_nibbles": (packed_nibbles, X),
    "adam": (adam, X, X, X, X),
    "writes_through_views": (writes_through_views, X, X),
    "keeps_strides": (keeps_strides, X),
    "fills_rows": (fills_rows, X),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, x.shape[-1:], w, b, 1e-5), X, ROW, ROW),
    "rms_norm": (lambda x, w: F.rms_norm(x, (16,), w, 1e-6), X, ROW),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), IMAGE, (4,), (4,)),
    "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True), IMAGE, (4,), (4,)),
    "batch_norm_running": (lambda x, m, v: F.batch_norm(x, m, v.abs() + 1), IMAGE, (4,), (4,)),
    "instance_norm": (F.instance_norm, IMAGE),
    "normalize": (lambda x: F.normalize(x, dim=-1), X),
    "cosine_similarity": (F.cosine_similarity, X, X),
    "linear": (lambda x, w, b: (F.linear(x, w, b), F.linear(x.transpose(0, 1), w, b)), (2, 3, 16), X, (6,)),
    "products": (
        lambda a, b: (a @ b, b @ b, torch.outer(b, b), torch.addmm(a, a[:, :6], a, beta=0.5, alpha=3)),
        X,
        ROW,
    ),
    "einsum": (lambda a, b: (torch.einsum("ij,j,kj->ik", a, b, a), torch.einsum("ij->j", a)), X, ROW),
    "gelu": (lambda x: (F.gelu(x), F.gelu(x, approximate="tanh"), torch.nn.GELU()(x)), X),
    "gates": (lambda x: (x.sigmoid(), F.logsigmoid(x), F.softplus(x, 2, 3), F.mish(x), F.glu(x), x.tanh()), X),
    "rectifiers": (lambda x: (x.relu(), F.relu6(x * 4), F.leaky_relu(x, 0.2), F.elu(x), F.selu(x), F.hardswish(x)), X),
    "softmax": (lambda x: (x.softmax(-1), F.log_softmax(x, -1, dtype=torch.float32), x.logsumexp(1)), X),
    "softmax_family": (lambda x: (x.softmax(0), F.log_softmax(x, -1), F.softmin(x, 1)), X),
    "smooth_l1": (lambda a, b: F.smooth_l1_loss(a, b, reduction="none"), X, X),
    "linspace": (lambda x: x * torch.linspace(0.1, 2, 16, dtype=x.dtype), X),
    "cross_entropy": (lambda x: F.cross_entropy(x, labels(6, 16), ignore_index=3), X),
    "cross_entropy_each": (lambda x: F.cross_entropy(x.float(), labels(6, 16), reduction="none"), X),
    "cross_entropy_smooth": (lambda x, w: F.cross_entropy(x, labels(6, 16), w.abs(), label_smoothing=0.1), X, ROW),
    "cross_entropy_image": (lambda x: F.cross_entropy(x.float(), labels(126, 4).view(2, 7, 9)), IMAGE),
    "losses": (lambda a, b: (F.mse_loss(a, b), F.l1_loss(a, b), F.mse_loss(a, b, reduction="none")), X, X),
    "statistics": (lambda x: (x.var(1), x.std(0, unbiased=False), *torch.var_mean(x, -1, keepdim=True), x.var()), X),
    "sums": (lambda x: (x.sum(), x.sum((0, 1), True), x.mean(0), x.cumsum(1), x.norm(dim=1), x.norm(p=1)), X),
    "products_along": (lambda x: (x.float().prod(0), x.float().cumprod(0)), X),
    "extremes": (lambda x: (*x.max(1), *x.min(0, keepdim=True), x.max(), x.argmax(), torch.max(x, -x)), X),
    "sorting": (lambda x: (*x.sort(descending=True), x.argsort(0), *x.topk(3, 0, largest=False)), X),
    "steps": (lambda x: (x.floor(), x.sign(), (x > 0.1).sum(1), x // 0.3, x.long(), (x < 0).any(0), x % 0.7), X),
    "numbers": (
        lambda x: (1 / x, 0.3 / x, 0.1 - x, x + 0.1, 2**x, x.abs() ** 0.3, x**3, torch.where(x > 0, x, 0.1)),
        X,
    ),
    "moves": (lambda x: (x.repeat(2, 1), x.repeat_interleave(2, 0), x.roll(3, 1), x.flip(0), x.tril(2), x.T), X),
    "pieces": (lambda x: (*x.split(5, 1), *x.unbind(0), x.unfold(1, 4, 3), x.narrow(1, 2, 3), x[2:2]), X),
    "pads": (lambda x: (F.pad(x, (1, -2, 0, 3), value=0.5), F.pad(x, (2, 1, 1, 0), "reflect")), IMAGE),
    "indices": (lambda x: (x.gather(1, labels(8, 16).view(4, 2)), F.embedding(labels(4, 6), x), x[[1, 0], 2:]), X),
    "scatters": (
        lambda x: (
            x.scatter(1, labels(8, 16).view(4, 2), x * 2),
            x.scatter_add(0, labels(32, 6).view(2, 16), x),
            x.index_put((labels(6, 6),), x, accumulate=True),
            x.scatter_reduce(0, labels(32, 6).view(2, 16), x, "amax", include_self=False),
            x.index_fill(1, labels(2, 16), 0.3),
            x[x > 0],
        ),
        X,
    ),
    "constants": (
        lambda x: (
            x + torch.arange(0.5, 2.1, 0.1),
            x * torch.tensor(0.3, dtype=x.dtype) + x.new_tensor([0.1] * 16),
            x @ torch.eye(16, dtype=x.dtype) + x.new_ones(16) + torch.tensor([x[0, 0], x[1, 1]]).sum(),
        ),
        X,
    ),
    "conv2d": (lambda x, w, b: F.conv2d(x, w, b, (2, 1), (1, 2), (1, 2), 2), IMAGE, (6, 2, 3, 2), (6,)),
    "conv1d_causal": (lambda x, w: F.silu(F.conv1d(x, w, padding=3, groups=4)[..., :9]), (2, 4, 9), (4, 1, 4)),
    "conv3d": (lambda x, w: F.conv3d(x, w, padding="same"), (1, 2, 4, 4, 4), (2, 2, 3, 3, 3)),
    "conv_transpose": (lambda x, w: F.conv_transpose2d(x.float(), w.float(), None, 2, 1, 1, 2), IMAGE, (4, 3, 3, 2)),
    "max_pool": (lambda x: (F.max_pool2d(x, 3, 2, 1), F.max_pool1d(x[0], 2, ceil_mode=True)), IMAGE),
    "max_pool_indices": (lambda x: F.max_pool2d(x, (2, 3), dilation=2, ceil_mode=True, return_indices=True), IMAGE),
    "avg_pool": (
        lambda x: (
            F.avg_pool2d(x, 3, 2, 1),
            F.avg_pool2d(x, 4, 3, 1, ceil_mode=True),
            F.avg_pool2d(x, 4, 3, 1, ceil_mode=True, count_include_pad=False),
            F.avg_pool1d(x[0], 2),
            F.adaptive_avg_pool2d(x, 1),
        ),
        IMAGE,
    ),
    "images": (lambda x: (F.interpolate(x, scale_factor=2), F.pixel_shuffle(x, 2), F.unfold(x, 2)), IMAGE),
}
"""Each function, with the shapes of its inputs."""

ROUNDS_INSIDE = {"batch_norm", "instance_norm", "softmax_family", "smooth_l1", "scatters", "linspace"}
"""On a CPU, one of their operations keeps its own sums or steps in 16 bits. A kernel must declare that."""
