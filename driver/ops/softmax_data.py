"""softmax's data sets. Each is made as [rows, length]; docs/numerics.md says which fault each is aimed at."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..core.trial import Block, Contract, Reference, Trial, split
from ..refs import softmax
from ..refs.accuracy import Expected, exact_limit
from ..refs.dtypes import F16, Array, DType
from .data import BLOCK_ELEMENTS, Rng, converted, old_output, uniform, whole

if TYPE_CHECKING:
    from .softmax import Softmax

_FORWARD = ("sparse", "random", "peak", "masked", "offset", "uniform")
_BACKWARD = ("integers", "random", "arbitrary", "sparse", "masked")
NAMES = tuple(dict.fromkeys(_FORWARD + _BACKWARD))


@dataclass(frozen=True)
class _Rows:
    dtype: DType
    compute: DType
    algorithm: str
    strict: bool
    rng: Rng
    shape: tuple[int, int]

    def _numbers(self) -> Array:
        return uniform(self.rng, self.shape, self.dtype)

    def _cycle(self, *choices: float) -> Array:
        """One for each row, in turn from a random start, so that even a single row meets them all over many cases."""
        start = int(self.rng.integers(len(choices)))
        return np.array(choices)[(np.arange(self.shape[0]) + start) % len(choices), None]

    def _live(self, most: int) -> Array:
        """A few places in each row, counted from the end and moving on from row to row; always the first and last."""
        rows, length = self.shape
        count = min(max(32, -(-length // max(rows, 1))), most)
        step = max(-(-length // count), 1)
        live = (length - 1 - np.arange(length)) % step == (np.arange(rows) % step)[:, None]
        live[:, :1] = live[:, -1:] = True
        return live

    def _mask(self) -> Array:
        """Heads, tails, a scatter, or all but one. Every row keeps a place."""
        rows, length = self.shape
        kept, places = self.rng.integers(max(length, 1), size=(rows, 1)), np.arange(length)
        kind = self._cycle(0, 1, 2, 3)
        scatter = self.rng.random(self.shape) < 0.5
        mask = np.select([kind == 0, kind == 1, kind == 2], [places < kept, places > kept, scatter], True)
        return mask & (places != kept)


class _Forward(_Rows):
    @property
    def _reach(self) -> float:
        """How far logits may lie from 0. Without a maximum subtracted, the exponentials and their sum must fit."""
        if self.algorithm != "fast":
            return math.inf
        return max(min(20, math.log(self.compute.largest / 4 / max(self.shape[1], 1)) / 2), 0.25)

    def random(self) -> Array:
        return self._numbers() * np.minimum(self._cycle(1, 4, 9), self._reach).astype(np.float32)

    def sparse(self) -> Array:
        """With the rest far below, one missing element shows at any length."""
        live = self._live(512 if self.compute.precision >= 24 else 8)
        drop = np.where(live, 0, 40 + self.compute.precision).astype(np.float32)
        return self._numbers() * min(self._reach, 0.5) - drop

    def peak(self) -> Array:
        """One logit so far above the rest that exp overflows if the maximum misses it, and underflows for the rest."""
        (rows, length), x = self.shape, self._numbers()
        places = (length - 1 - np.arange(rows)) % length
        if rows < length:
            places[1:2], places[2:] = 0, self.rng.integers(length, size=max(rows - 2, 0))
        x[np.arange(rows), places] += min(1.6 * self.compute.max_exponent, self._reach)
        return x

    def masked(self) -> Array:
        mask = self._mask()
        mask[5:6] = True  # It is not judged, but its NaNs must stay in it.
        return np.where(mask, -np.inf, self.random())

    def offset(self) -> Array:
        far = min(1e6 if self.strict else 30000, 0.9 * min(self.dtype.largest, self.compute.largest))
        offsets = (
            self._cycle(-far, far, -30000, 200, -200, 30000)
            if self._reach == math.inf
            else self._cycle(-1, 1) * self._reach
        )
        # A few ulp at least, or all would round alike.
        spread = np.maximum(4 * self.dtype.ulp(offsets.astype(np.float64)), min(2, self._reach))
        return offsets + spread * self._numbers()

    def uniform(self) -> Array:
        return np.broadcast_to(np.clip(self._cycle(0, -3, 5), -self._reach, self._reach), self.shape)


class _Backward(_Rows):
    def _output(self, x: Array) -> Array:
        x = x - x.max(axis=1, keepdims=True)
        total = np.exp(x).sum(axis=1, keepdims=True)
        return x - np.log(total) if self.algorithm == "log" else np.exp(x) / total

    def random(self) -> tuple[Array, Array]:
        """dy is mostly of one sign, or its sum would hardly count."""
        return self._output(self._numbers() * self._cycle(1, 4).astype(np.float32)), self._numbers() * 0.75 + 0.25

    def arbitrary(self) -> tuple[Array, Array]:
        return 0.6 * self._numbers(), self._numbers()

    def sparse(self) -> tuple[Array, Array]:
        y, dy = self.arbitrary()
        return y, dy * self._live(32)

    def masked(self) -> tuple[Array, Array]:
        return self._output(np.where(self._mask(), -np.inf, 2 * self._numbers())), self._numbers()

    def integers(self) -> tuple[Array, Array]:
        """The second half of each sum takes back the first, but for its last terms. Under log, exp(y) is 0 or 1."""
        (rows, length), is_log = self.shape, self.algorithm == "log"
        room = exact_limit(self.compute) / 64
        dy = whole(self.rng, self.shape, self.dtype, max(min(31, int(room / length)), 1), signed=False)
        dy *= (np.arange(length) + np.arange(rows)[:, None]) % math.ceil(length / room) == 0
        y = whole(self.rng, self.shape, self.dtype, 2, signed=False)
        half = (length - 1) // 2
        partners = self.rng.permutation(half)
        y[:, half : 2 * half], dy[:, half : 2 * half] = y[:, partners], -dy[:, partners]
        return np.where((y == 2) & (dy == 1), -np.inf, 0) if is_log else y, dy


def usable(problem: "Softmax", contract: Contract) -> tuple[str, ...]:
    return _FORWARD if problem.direction == "forward" else _BACKWARD


def trial(problem: "Softmax", data: str, rng: Rng, contract: Contract) -> Trial:
    outer, length, inner = shape = tuple(problem.sizes().values())
    dtype, compute, is_forward = problem.dtype, problem.compute_type(contract), problem.direction == "forward"
    *names, output = problem.buffer_names
    kind = _Forward if is_forward else _Backward
    maker = kind(dtype, compute, problem.algorithm, contract.strict, rng, (outer * inner, length))
    made = getattr(maker, data)() if math.prod(shape) else [np.zeros(maker.shape)] * len(names)

    def stored(rows: Array) -> Array:
        if dtype == F16 or compute == F16:  # A kernel may flush subnormal inputs.
            rows = np.where(np.abs(rows) < F16.tiny, 0, rows)
        return converted(rows.reshape(outer, inner, length).transpose(0, 2, 1), dtype.numpy)

    inputs = dict(zip(names, map(stored, [made] if isinstance(made, np.ndarray) else made), strict=True))
    is_whole, is_log = data == "integers", problem.algorithm == "log"

    def make_old() -> Array:  # About as large as the result, so that neither hides the other.
        return whole(rng, shape, dtype, 7) if is_whole else uniform(rng, shape, dtype) * (1 if is_log else 2.0**-4)

    old = old_output(shape, dtype, problem.beta, contract, make_old)
    return trial_on(problem, inputs if old is None else inputs | {output: old}, contract, is_whole=is_whole)


def trial_on(problem: "Softmax", inputs: Mapping[str, Array], contract: Contract, *, is_whole: bool = False) -> Trial:
    (outer, length, inner), output = problem.sizes().values(), problem.buffer_names[-1]
    old, compute, is_log = inputs.get(output), problem.compute_type(contract), problem.algorithm == "log"

    def expect(block: Block) -> Expected:
        scaling = (None if old is None else old[block], problem.alpha, problem.beta, compute)
        if problem.direction == "forward":
            return softmax.forward(inputs["x"][block], *scaling, log=is_log, strict=contract.strict)
        return softmax.backward(inputs["y"][block], inputs["dy"][block], *scaling, log=is_log, integers=is_whole)

    columns = min(max(inner, 1), max(BLOCK_ELEMENTS // max(length, 1), 8))
    rows = BLOCK_ELEMENTS // max(length * columns, 1)
    blocks = [(above, slice(None), beside) for above in split(outer, rows) for beside in split(inner, columns)]
    return Trial(inputs, {output: Reference(expect, blocks)})
