"""softmax's data sets. Each is made as [rows, length]. docs/numerics.md says which fault each is aimed at."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.generators import Rng, integers, uniform
from ...refs.accuracy import exact_limit
from ...refs.dtypes import F32, Array, DType

FORWARD_NAMES = ("sparse", "random", "peak", "masked", "offset", "uniform")
FAR = "far"
"""A further data set of the forward pass, where a maximum is subtracted."""
BACKWARD_NAMES = ("integers", "random", "arbitrary", "sparse", "masked")

_FEWEST_LIVE = 32
_LARGEST_FAST_LOGIT = 20
_USUAL_OFFSET = 30000
"""The largest offset of a row without --strict. It is a round number that f16 holds."""
_STRICT_OFFSET = 1e6
_FULLY_MASKED_ROW = 5


@dataclass(frozen=True)
class _DataSets:
    """Each data set is the method of its name."""

    rows: int
    length: int
    dtype: DType
    compute: DType
    algorithm: str
    strict: bool
    rng: Rng

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.length

    def _numbers(self) -> Array:
        return uniform(self.rng, self.shape, self.dtype)

    def _one_for_each_row(self, *choices: float) -> Array:
        """Returns a column that takes the choices in turn, from a random start, so that a lone row meets them all."""
        start = int(self.rng.integers(len(choices)))
        return np.array(choices)[(np.arange(self.rows) + start) % len(choices), None]

    def _live_places(self, most: int) -> Array:
        """Returns the first and last place of each row, and a few more, which move on from row to row."""
        count = min(max(_FEWEST_LIVE, math.ceil(self.length / self.rows)), most)
        step = math.ceil(self.length / count)
        from_the_end = self.length - 1 - np.arange(self.length)
        live = from_the_end % step == (np.arange(self.rows) % step)[:, None]
        live[:, 0] = live[:, -1] = True
        return live

    def _masked_places(self) -> Array:
        """Returns for each row its head, its tail, a scatter, or all but one place. Every row keeps a place."""
        kept = self.rng.integers(self.length, size=(self.rows, 1))
        places = np.arange(self.length)
        kind = self._one_for_each_row(0, 1, 2, 3)
        scatter = self.rng.random(self.shape) < 0.5
        mask = np.select([kind == 0, kind == 1, kind == 2], [places < kept, places > kept, scatter], True)
        return mask & (places != kept)


class Forward(_DataSets):
    def make(self, name: str) -> Sequence[Array]:
        """Returns x."""
        return [getattr(self, name)()]

    @property
    def _reach(self) -> float:
        """How far logits may lie from 0. Where no maximum is subtracted, the exponentials and their sum must fit."""
        if self.algorithm != "fast":
            return math.inf
        fitting = math.log(self.compute.largest / 4 / self.length) / 2
        return max(min(_LARGEST_FAST_LOGIT, fitting), 0.25)

    def random(self) -> Array:
        """Rows of narrow, middling and wide spread."""
        numbers = self._numbers()
        return numbers * np.minimum(self._one_for_each_row(1, 4, 9), self._reach).astype(np.float32)

    def sparse(self) -> Array:
        """A few logits with the rest far below, so that one missing element shows at any length."""
        live = self._live_places(512 if self.compute.precision >= F32.precision else 8)
        drop = np.where(live, 0, 40 + self.compute.precision).astype(np.float32)
        return self._numbers() * min(self._reach, 0.5) - drop

    def peak(self) -> Array:
        """One logit so far above the rest that exp overflows if the maximum misses it, and underflows for the rest."""
        x = self._numbers()
        places = (self.length - 1 - np.arange(self.rows)) % self.length
        if self.rows < self.length:  # Too few rows to visit every place: the last, the first, and then any.
            places[1:2] = 0
            places[2:] = self.rng.integers(self.length, size=max(self.rows - 2, 0))
        x[np.arange(self.rows), places] += min(1.6 * self.compute.max_exponent, self._reach)
        return x

    def masked(self) -> Array:
        """Rows with -inf in them. One has nothing else: it is not judged, but its NaNs must stay in it."""
        mask = self._masked_places()
        mask[_FULLY_MASKED_ROW : _FULLY_MASKED_ROW + 1] = True
        return np.where(mask, -np.inf, self.random())

    def offset(self) -> Array:
        """Rows that lie far above or below 0."""
        if self.algorithm == "fast":
            offsets = self._one_for_each_row(-1, 1) * self._reach
        else:
            wanted = _STRICT_OFFSET if self.strict else _USUAL_OFFSET
            far = min(wanted, 0.9 * min(self.dtype.largest, self.compute.largest))
            offsets = self._one_for_each_row(-far, far, -_USUAL_OFFSET, 200, -200, _USUAL_OFFSET)
        return self._around(offsets)

    def far(self) -> Array:
        """Rows near plus or minus a million, or as far out as the type reaches."""
        reach = min(_STRICT_OFFSET, 0.9 * min(self.dtype.largest, self.compute.largest))
        return self._around(self._one_for_each_row(-reach, reach, -reach / 4))

    def _around(self, offsets: Array) -> Array:
        """The spread is a few ulp at least, or all logits would round alike."""
        spread = np.maximum(4 * self.dtype.ulp(offsets.astype(np.float64)), min(2, self._reach))
        return offsets + spread * self._numbers()

    def uniform(self) -> Array:
        """Constant rows."""
        return np.broadcast_to(np.clip(self._one_for_each_row(0, -3, 5), -self._reach, self._reach), self.shape)


class Backward(_DataSets):
    def make(self, name: str) -> Sequence[Array]:
        """Returns y and dy."""
        return getattr(self, name)()

    def _forward_output(self, x: Array) -> Array:
        x = x - x.max(axis=1, keepdims=True)
        total = np.exp(x).sum(axis=1, keepdims=True)
        return x - np.log(total) if self.algorithm == "log" else np.exp(x) / total

    def random(self) -> tuple[Array, Array]:
        """A real softmax's output. dy is mostly of one sign, or its sum would hardly count."""
        numbers = self._numbers()
        y = self._forward_output(numbers * self._one_for_each_row(1, 4).astype(np.float32))
        return y, self._numbers() * 0.75 + 0.25

    def arbitrary(self) -> tuple[Array, Array]:
        """A y that does not sum to 1."""
        return 0.6 * self._numbers(), self._numbers()

    def sparse(self) -> tuple[Array, Array]:
        """A few terms in each sum."""
        y, dy = self.arbitrary()
        return y, dy * self._live_places(32)

    def masked(self) -> tuple[Array, Array]:
        """The output of rows with -inf in them."""
        x = np.where(self._masked_places(), -np.inf, 2 * self._numbers())
        return self._forward_output(x), self._numbers()

    def integers(self) -> tuple[Array, Array]:
        """The second half of each sum takes back the first, but for its last terms. Under log, exp(y) is 0 or 1."""
        room = exact_limit(self.compute) / 64
        largest = max(min(31, int(room / self.length)), 1)
        dy = integers(self.rng, self.shape, self.dtype, largest, signed=False)
        # Where even terms of 1 would add up to too much, each row keeps a different share of them.
        dy *= (np.arange(self.length) + np.arange(self.rows)[:, None]) % math.ceil(self.length / room) == 0
        y = integers(self.rng, self.shape, self.dtype, 2, signed=False)
        half = (self.length - 1) // 2
        partners = self.rng.permutation(half)
        y[:, half : 2 * half] = y[:, partners]
        dy[:, half : 2 * half] = -dy[:, partners]
        if self.algorithm == "log":
            return np.where((y == 2) & (dy == 1), -np.inf, 0), dy
        return y, dy
