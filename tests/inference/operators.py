"""The operators of the kernels in this folder, as a user writes them: shapes and a NumPy function, and no bound."""

import hipdriver
import numpy as np


class Rows(hipdriver.Operator):
    rows = hipdriver.size(64)
    cols = hipdriver.size(1000)


class RmsNorm(Rows, name="rmsnorm"):
    eps = hipdriver.number(1e-5)
    inputs = {"x": ("rows", "cols"), "weight": ("cols",)}

    def reference(self, x, weight):
        return hipdriver.may_round(x / np.sqrt((x * x).mean(-1, keepdims=True) + self.eps)) * weight


class LayerNorm(Rows, name="layernorm"):
    eps = hipdriver.number(1e-5)
    inputs = {"x": ("rows", "cols"), "gamma": ("cols",), "beta": ("cols",)}
    outputs = {"y": ("rows", "cols"), "mean": ("rows",), "rstd": ("rows",)}
    fixed_types = {"mean": "f32", "rstd": "f32"}

    def reference(self, x, gamma, beta):
        mean, rstd = x.mean(-1), 1 / np.sqrt(x.var(-1) + self.eps)
        return (x - mean[:, None]) * rstd[:, None] * gamma + beta, mean, rstd


class FusedAddRmsNorm(Rows, name="fused_add_rmsnorm"):
    eps = hipdriver.number(1e-5)
    inputs = {"x": ("rows", "cols"), "residual": ("rows", "cols"), "weight": ("cols",)}
    outputs = {"x": ("rows", "cols"), "residual": ("rows", "cols")}

    def reference(self, x, residual, weight):
        total = hipdriver.may_round(x + residual)
        normed = total / np.sqrt((total * total).mean(-1, keepdims=True) + self.eps)
        return {"x": hipdriver.may_round(normed) * weight, "residual": x + residual}


class SiluAndMul(hipdriver.Operator, name="silu_and_mul"):
    tokens = hipdriver.size(64)
    d = hipdriver.size(1000)
    inputs = {"x": ("tokens", "2 * d")}
    outputs = {"y": ("tokens", "d")}

    def reference(self, x):
        gate, up = np.split(x, 2, axis=-1)
        return gate * np.exp(-np.logaddexp(0, -gate)) * up


class QuantInt8(Rows, name="quant_int8"):
    outputs = {"q": ("rows", "cols"), "scales": ("rows",)}
    fixed_types = {"q": "i8", "scales": "f32"}

    def reference(self, x):
        scales = np.maximum(abs(x).max(-1), 1e-10) / 127
        return np.clip(np.rint(x / scales[:, None]), -127, 127), scales


class Attention(hipdriver.Operator, name="attention"):
    batch, heads, kv_heads = hipdriver.size(2), hipdriver.size(4), hipdriver.size(2)
    seq_q, seq_k, head_dim = hipdriver.size(64), hipdriver.size(64), hipdriver.size(32)
    scale = hipdriver.number(0.125)
    inputs = {"q": "batch seq_q heads head_dim", **dict.fromkeys("kv", "batch seq_k kv_heads head_dim")}
    output_name = "o"
    constraints = ("heads % kv_heads == 0",)

    def reference(self, q, k, v):
        k, v = (np.repeat(each, self.heads // self.kv_heads, axis=2) for each in (k, v))
        scores = q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1) * self.scale
        live = np.tri(self.seq_q, self.seq_k, self.seq_k - self.seq_q, dtype=bool)
        scores = np.where(live, scores, -1e300)
        p = np.exp(scores - scores.max(-1, keepdims=True)) * live
        p = p / np.maximum(p.sum(-1, keepdims=True), 1e-300)
        return (hipdriver.may_round(p) @ v.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
