"""attention's data sets. The manual says which fault each is aimed at.

A data set plans its scores, so q is made as `scale * q` and divided by the scale at the end.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...data.generators import Rng, converted, uniform
from ...refs.attention import Arithmetic
from ...refs.dtypes import Array

NAMES = ("sparse", "masked", "sink", "random", "peak", "offset", "rising")
DEFAULT_NAMES = NAMES[:4]

_LIVE_KEYS = 16
"""In a column of sparse v. One term of so many still shows after the weights are rounded to bf16."""
_LIVE_CHANNELS = 4
"""In a row of sparse q."""
_TILE = 256
"""The keys on both sides of each multiple of this are always live in some column of sparse v."""
_USUAL_REACH = 2.0**21
"""How far scores lie below 0, or below a hidden one, without --strict. A mask of -1e6 does not hide them."""
_STRICT_REACH = 2.0**22
"""Much further, and FlashAttention's exp2(score * c - max * c) would overflow f16 by rounding alone."""
_SINK_EXPONENTS = (2, 12, 13, 14, 15, 16, 17, 18, 19)
"""In 16 bits, a sum of 2^e times a term stops growing when it is given 16 to 256 such terms at a time."""
_LIGHT = 2.0**-5
"""The values beside the sink. The heaviest sink then still fits f16."""
_SCALES_PLANNED_FOR = (2.0**-10, 2.0**10)

Inputs: TypeAlias = tuple[Array, Array, Array]
"""scale * q, k and v."""


@dataclass(frozen=True)
class DataSets:
    """Each data set is the method of its name."""

    q_shape: tuple[int, ...]
    k_shape: tuple[int, ...]
    seen: Array
    """How many keys each query sees."""
    scale: float
    arithmetic: Arithmetic
    rng: Rng

    def make(self, name: str) -> dict[str, Array]:
        """Returns q, k and v in the element type."""
        dtype = self.arithmetic.dtype
        if math.prod(self.q_shape) and math.prod(self.k_shape):
            q, k, v = getattr(self, name)()
            q = q / math.copysign(self._planned_scale, self.scale)
            q = np.clip(q, -dtype.largest, dtype.largest, out=q)
            q[np.abs(q) < dtype.tiny] = 0  # A kernel may flush subnormal inputs.
        else:
            q, k, v = self._numbers(self.q_shape), self._numbers(self.k_shape), self._numbers(self.k_shape)
        return {name: converted(values, dtype.numpy) for name, values in zip("qkv", (q, k, v), strict=True)}

    def random(self) -> Inputs:
        """Dense numbers. The scores of a row have a narrow, a middling or a wide spread."""
        q = self._numbers(self.q_shape)
        q *= self._for_each_row(1, 3, 9) / math.sqrt(self._head_dim)
        return q, self._numbers(self.k_shape), self._numbers(self.k_shape)

    def sparse(self) -> Inputs:
        """Few terms in each score and in each output, so that the bound is sharp and one key shows at any length."""
        return self._sparse_q(), self._numbers(self.k_shape), self._sparse_v()

    def offset(self) -> Inputs:
        """Sparse data, with all the scores of a row far above or below 0."""
        q, k, v = self.sparse()
        self._add_offsets(q, k, np.clip(self._for_each_row(-3000, 3000, -200, 200, 0), -self._reach, self._reach))
        return q, k, v

    def rising(self) -> Inputs:
        """Scores that climb, or fall, from the first key to the last, and values that drift along with them."""
        q, k, v = self._sparse_q(), self._numbers(self.k_shape), self._numbers(self.k_shape)
        ramp = np.linspace(1, 2, self._seq_k, dtype=k.dtype)
        channel = self._any_channel()
        k[..., channel] = ramp
        q[..., channel] = self._for_each_row(3, 20, -6, min(200, self._reach / 2))[..., 0]
        v += np.copysign(4 * ramp[:, None], v[..., :1, :])
        return q, k, v

    def sink(self) -> Inputs:
        """A heavy value at one end of each column, and light ones of equal weight. A narrow sum loses the light ones.

        In every other row all scores are 0. In the rest the two ends score higher, so that a narrow total drifts too.
        """
        q, k = np.zeros(self.q_shape, np.float32), np.zeros(self.k_shape, np.float32)
        channel = self._any_channel()
        k[..., [0, -1], channel] = 1
        q[..., channel] = (self._for_each_row(0, 0.5) * self._magnitudes((*self.q_shape[:-1], 1)))[..., 0]

        v = self._magnitudes(self.k_shape) * _LIGHT
        columns = self._column_numbers()[..., 0, :]
        heavy = 2.0 ** np.take(_SINK_EXPONENTS, columns // 2, mode="wrap")
        v[..., 0, :] *= np.where(columns % 2 == 0, heavy, 1)
        v[..., -1, :] *= np.where(columns % 2 == 1, heavy, 1)
        return q, k, v

    def peak(self) -> Inputs:
        """Each query picks one key, by so much that exp overflows if the maximum misses it. Some pick a hidden key."""
        q, k = self._picking(self._picked_keys(), min(4 * self.arithmetic.compute.max_exponent, self._reach))
        return q, k, self._numbers(self.k_shape)

    def masked(self) -> Inputs:
        """Peaks that a finite mask cannot hide, and rows far below any finite mask and below a padded key's 0."""
        picked = self._picked_keys()
        q, k = self._picking(picked, self._reach)
        self._add_offsets(q, k, np.where(picked < self.seen[:, None], -2 * self._reach, 0))
        return q, k, self._numbers(self.k_shape)

    # Their parts

    def _sparse_q(self) -> Array:
        spacing = math.ceil(self._head_dim / _LIVE_CHANNELS)
        q = self._numbers(self.q_shape)
        q *= np.arange(self._head_dim) % spacing == self._row_numbers() % spacing
        q *= self._for_each_row(0.75, 0.75, 2)
        return q

    def _sparse_v(self) -> Array:
        """The live keys move on from column to column. They include the ends, and the edges of likely tiles."""
        spacing = math.ceil(self._seq_k / _LIVE_KEYS)
        keys, columns = np.arange(self._seq_k), self._column_numbers()
        is_live = (keys % spacing)[:, None] == columns % spacing
        edges = keys[((keys + 1) % _TILE < 2) | (keys == self._seq_k - 1)][::-1][: _LIVE_KEYS * self._head_dim // 2]
        is_live[..., edges, np.arange(len(edges)) % self._head_dim] = True
        is_live[..., 0, -1] = True

        v = self._numbers(self.k_shape)
        v += np.copysign(1, v)
        v *= is_live
        v *= min(spacing, 128)  # The output stays clear of f16's subnormal numbers.
        return v

    def _picked_keys(self) -> Array:
        """Returns for each row, in turn, the last key that it sees, the first that it does not, any, and the first."""
        seen = self.seen[:, None]
        any_seen = (self.rng.random((*self.q_shape[:-1], 1)) * seen).astype(int)
        kind = self._for_each_row(0, 1, 2, 2, 3)
        picked = np.select([kind == 0, kind == 1, kind == 2], [seen - 1, seen, any_seen], 0)
        return picked.clip(0, self._seq_k - 1)

    def _picking(self, picked: Array, height: float) -> tuple[Array, Array]:
        """Returns q and k, such that the picked keys score `height`. Keys are random signs, so others score less."""
        size = math.sqrt(height / (self._head_dim * self._planned_scale))
        k = self._numbers(self.k_shape)
        np.copysign(size, k, out=k)
        batch, kv_heads = self.k_shape[:2]
        q = k[np.arange(batch)[:, None, None], np.arange(kv_heads)[:, None], picked.reshape(batch, kv_heads, -1)]
        q *= self._planned_scale
        return q.reshape(self.q_shape), k

    def _add_offsets(self, q: Array, k: Array, offsets: Array) -> None:
        """Gives one channel over to adding each row's offset to all of its scores."""
        channel = self._any_channel()
        size = 2.0 ** round(math.log2(max(np.abs(offsets).max(), 1) / self._planned_scale) / 2)
        size = min(size, 2.0**self.arithmetic.dtype.max_exponent)
        k[..., channel] = size
        q[..., channel] = offsets[..., 0] / size

    @property
    def _seq_k(self) -> int:
        return self.k_shape[2]

    @property
    def _head_dim(self) -> int:
        return self.k_shape[3]

    @property
    def _planned_scale(self) -> float:
        """The magnitude of the scale, unless it is so far from 1 that q could not make up for it."""
        return float(np.clip(abs(self.scale), *_SCALES_PLANNED_FOR))

    @property
    def _reach(self) -> float:
        """How large scores may be. The compute type must tell them apart, and hold them before they are scaled."""
        compute = self.arithmetic.compute
        wanted = _STRICT_REACH if self.arithmetic.strict else _USUAL_REACH
        return min(wanted, 2.0 ** (compute.precision - 2), compute.largest / 8 * min(self._planned_scale, 1))

    def _numbers(self, shape: tuple[int, ...]) -> Array:
        return uniform(self.rng, shape, self.arithmetic.dtype)

    def _magnitudes(self, shape: tuple[int, ...]) -> Array:
        """Returns numbers from 1/2 to 1."""
        return self._numbers(shape) / 4 + 0.75

    def _any_channel(self) -> int:
        return int(self.rng.integers(self._head_dim))

    def _row_numbers(self) -> Array:
        """Returns a number for each query. They start anywhere, so that a lone row meets every kind in time."""
        batch, heads, seq_q, _ = self.q_shape
        starts = self.rng.integers(2**16) + np.arange(batch * heads).reshape(batch, heads, 1, 1)
        return starts + np.arange(seq_q)[:, None]

    def _column_numbers(self) -> Array:
        """Returns a number for each column of v, counting on through heads and batches."""
        batch, kv_heads, _, head_dim = self.k_shape
        return self.rng.integers(2**16) + np.arange(batch * kv_heads * head_dim).reshape(batch, kv_heads, 1, head_dim)

    def _for_each_row(self, *choices: float) -> Array:
        """Returns a column that takes the choices in turn."""
        return np.array(choices, np.float32)[self._row_numbers() % len(choices)]
