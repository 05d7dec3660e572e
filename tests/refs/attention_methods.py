"""Ways of computing attention, right and wrong, simulated in float32. They are model-written and model-labelled."""

import zlib
from dataclasses import dataclass

import numpy as np
from hipdriver.core.trial import Contract
from hipdriver.refs.accuracy import compare
from hipdriver.refs.attention import keys_seen
from hipdriver.refs.dtypes import F16

LOG2_E = np.float32(np.log2(np.e))
LOWEST = np.finfo(np.float32).min


def trial_of(problem, data, *, strict=False, seed=0):
    contract = Contract(strict=strict)
    rng = np.random.default_rng([seed, zlib.crc32(data.encode())])
    return problem.make_trial(problem.make_inputs(data, rng, contract), contract, data)


def worst_ratios(problem, trial, outputs):
    """Returns, for each output, its largest error over the bound. Above 1 is wrong."""
    types = {buffer.name: buffer.dtype for buffer in problem.buffers()}
    return {
        name: max(
            compare(output[block], trial.outputs[name].expect(block), types[name]).error_over_bound
            for block in trial.outputs[name].blocks
        )
        for name, output in outputs.items()
    }


def rounded(values, dtype):
    return values.astype(dtype.numpy).astype(np.float32)


def fused(a, b, c):
    return (a.astype(np.float64) * b + c).astype(np.float32)


@dataclass(frozen=True)
class Flash:
    """The online softmax over tiles of keys. With no arguments it is right."""

    tile: int = 64
    # Right variations
    backwards: bool = False
    scales_q: bool = False
    sums_rounded_weights: bool = False
    flushes_weights: bool = False
    fuses_rescale: bool = False
    lazy_by: float = 0
    # Slips
    skips_rescale_of: str = ""
    mask_shift: int = 0
    replaces_with: float = -np.inf
    adds_mask: float = 0
    drops_key: int | None = None
    pads_keys: bool = False
    heads_modulo: bool = False
    narrow: str = ""
    narrow_type: object = None
    truncates: bool = False
    scale_factor: float = 1

    def __call__(self, problem, inputs):
        dtype = problem.dtype
        q, k, v = (inputs[name].astype(np.float32) for name in "qkv")
        heads = np.arange(problem.heads)
        kv_of = heads % problem.kv_heads if self.heads_modulo else heads // (problem.heads // problem.kv_heads)
        k, v = k[:, kv_of], v[:, kv_of]
        seen = keys_seen(problem.seq_q, problem.seq_k, causal=problem.causal)[:, None]
        if problem.causal:
            seen = np.minimum(seen + self.mask_shift, problem.seq_k)
        if self.pads_keys:
            k, v = (np.pad(each, [(0, 0), (0, 0), (0, 1), (0, 0)]) for each in (k, v))
            seen = np.where(seen == problem.seq_k, seen + 1, seen)
        factor = np.float32(problem.scale * self.scale_factor) * LOG2_E
        if self.scales_q:
            q, factor = rounded(q * factor, dtype), np.float32(1)

        def kept(name, values):
            return rounded(values, self.narrow_type or dtype) if name in self.narrow else values

        top = np.full((*q.shape[:-1], 1), LOWEST / 4, np.float32)
        total, sums = np.zeros_like(top), np.zeros_like(q)
        for first in range(0, k.shape[2], self.tile)[:: -1 if self.backwards else 1]:
            keys = np.arange(first, min(first + self.tile, k.shape[2]))
            scores = kept("scores", q @ k[:, :, keys].swapaxes(2, 3))
            hidden = scores + self.adds_mask / problem.scale if self.adds_mask else self.replaces_with / problem.scale
            scores = np.where((keys < seen) & (keys != self.drops_key), scores, np.float32(hidden))
            largest = scores.max(axis=-1, keepdims=True)
            old_top, top = top, np.where((largest - top) * factor > self.lazy_by, largest, top)
            shrink = np.exp2(
                fused(old_top, factor, -top * factor) if self.fuses_rescale else old_top * factor - top * factor
            )
            weights = np.exp2(fused(scores, factor, -top * factor))
            short = rounded(weights, dtype)
            if self.flushes_weights:
                short[short < dtype.tiny] = 0
            counted = short if self.sums_rounded_weights else weights
            total = total * (1 if self.skips_rescale_of == "total" else shrink) + counted.sum(axis=-1, keepdims=True)
            sums = sums * (1 if self.skips_rescale_of == "sums" else shrink) + short @ v[:, :, keys]
            total, sums = kept("total", total), kept("sums", sums)
        o = np.where(seen > 0, sums / total, 0)
        if self.truncates:
            o = (o.view(np.uint32) >> (24 - dtype.precision) << (24 - dtype.precision)).view(np.float32)
        return {"o": o.astype(dtype.numpy), "lse": ((top * factor + np.log2(total)) / LOG2_E)[..., 0]}


@dataclass(frozen=True)
class Partitions:
    """Paged decoding: each partition normalises its weights before it rounds them, and the parts are joined by lse."""

    length: int = 512
    rounds_parts: bool = False

    def __call__(self, problem, inputs):
        q, k, v = (inputs[name].astype(np.float32) for name in "qkv")
        k, v = (np.repeat(each, problem.heads // problem.kv_heads, axis=1) for each in (k, v))
        seen = keys_seen(problem.seq_q, problem.seq_k, causal=problem.causal)[:, None]
        scores = np.where(np.arange(problem.seq_k) < seen, q @ k.swapaxes(2, 3) * np.float32(problem.scale), -np.inf)
        parts, lses = [], []
        for first in range(0, problem.seq_k, self.length):
            weights, lse = softmax(scores[..., first : first + self.length])
            part = rounded(weights, problem.dtype) @ v[:, :, first : first + self.length]
            parts.append(rounded(part, problem.dtype) if self.rounds_parts else part)
            lses.append(lse)
        shares, lse = softmax(np.concatenate(lses, axis=-1))
        o = (np.stack(parts, axis=-1) * shares[..., None, :]).sum(axis=-1)
        return {"o": o.astype(problem.dtype.numpy), "lse": lse[..., 0]}


def softmax(scores):
    top = scores.max(axis=-1, keepdims=True, initial=LOWEST)
    weights = np.exp(scores - top)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.maximum(total, 1), top + np.log(total)


RIGHT = {
    "tiles of 64": Flash(),
    "tiles of 16, backwards": Flash(tile=16, backwards=True),
    "the total of rounded weights": Flash(tile=128, sums_rounded_weights=True),
    "subnormal weights flushed": Flash(flushes_weights=True),
    "rescaled only after a rise of 2^8": Flash(lazy_by=8),
    "one softmax, rounded": Partitions(length=10**6),
    "partitions of 100": Partitions(length=100),
}
RIGHT_UNLESS_STRICT = {
    "q scaled and rounded first": Flash(scales_q=True),
    "a fused rescale that drifts": Flash(tile=16, fuses_rescale=True),
}
WRONG = {
    "the sums are not rescaled": Flash(skips_rescale_of="sums"),
    "the total is not rescaled": Flash(skips_rescale_of="total"),
    "one key too many": Flash(mask_shift=1),
    "one key too few": Flash(mask_shift=-1),
    "hidden scores become -10,000": Flash(replaces_with=-1e4),
    "hidden scores become -65,504": Flash(replaces_with=-65504),
    "hidden scores lose 50,000": Flash(adds_mask=-5e4),
    "hidden scores lose a million": Flash(adds_mask=-1e6),
    "key 1,023 is dropped": Flash(drops_key=1023),
    "key 777 is dropped": Flash(drops_key=777),
    "a padded key counts": Flash(pads_keys=True),
    "heads are mapped by a remainder": Flash(heads_modulo=True),
    "the sums are narrow": Flash(tile=128, narrow="sums"),
    "the total is narrow": Flash(narrow="total"),
    "the sums are f16": Flash(narrow="sums", narrow_type=F16),
    "the scale is 10% too large": Flash(scale_factor=1.1),
}
