"""The norms' data sets. x and dy are made as rows, each of which has its own statistics.

They are the kinds of row that any operator gets, and two more. `unit` has weights of 1 or -1 and no bias. `far` has
whole numbers so far from 0 that a variance taken as E[x^2] - mean^2 is lost.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...data import row_kinds
from ...data.generators import Rng, converted, integers, uniform
from ...refs.accuracy import exact_limit
from ...refs.blocks import row_blocks
from ...refs.dtypes import F64, Array, DType, widen

NAMES = (*row_kinds.NAMES, "unit", "far")

_WHOLE_NUMBERS = ("integers", "far")
_UNIT_WEIGHTS = ("unit", "far", "sparse")
"""With these weights no early rounding is allowed for, so that the bound is as sharp in 16 bits as in 32."""
_SPARSE_TERMS = (8, 256)
"""The fewest and the most in a row. Between those, one element in _SPARSE_SPACING is live."""
_SPARSE_SPACING = 64
_LARGEST_SPARSE_FACTOR = 32
_FAR_SPREAD = 2
_FARTHEST = 2**14
_LIVE_ROWS = 32
_NEGATIVE_WEIGHTS = 1 / 8
_USUAL_DEVIATIONS = 1.5
_SHARE_OF_VARIANCE = 1 / 8
"""The most that a row's mean may add to the bound of its variance. Rows beyond that could hardly be judged."""


@dataclass(frozen=True)
class DataSet:
    name: str
    rng: Rng
    shape: tuple[int, int]
    """The number of rows, and their length."""
    dtype: DType
    compute: DType
    eps: float
    centred: bool
    one_pass: bool
    """A kernel may take a variance as E[x^2] - mean^2, or likewise fold the mean out of another sum."""

    def values(self) -> Array:
        """Returns x, in its own type."""
        if self.name == "far":
            return converted(self._far_rows(), self.dtype.numpy)
        rows = self._rows_of_kind(self.name)
        if self.centred and rows.size:
            mean, variance = self.statistics(rows)
            _keep_outliers_from_the_start(rows, mean, variance)
            self._limit_means(rows, mean, variance)
        return converted(rows, self.dtype.numpy)

    def addend(self, x: Array) -> Array:
        """Returns what is added to x before it is normalised. Each row of the sum is still of its own kind."""
        neighbours: Array = np.roll(x, 1, axis=1).astype(np.float64 if self.dtype == F64 else np.float32)
        return converted(neighbours * (-2 if self.name == "integers" else -0.6), self.dtype.numpy)

    def statistics(self, x: Array) -> tuple[Array, Array]:
        """Returns the mean and the variance of each row of x. Without centring, those are 0 and the mean square."""
        mean, variance = np.zeros((2, len(x), 1))
        for block in row_blocks(x.shape):
            rows = widen(x[block])
            if self.centred:
                mean[block] = rows.mean(axis=1, keepdims=True)
            variance[block] = np.square(rows - mean[block]).mean(axis=1, keepdims=True)
        return mean, variance

    def gradient(self, x: Array, mean: Array, variance: Array, *, few_rows: bool) -> Array:
        """Returns dy. `few_rows` says that sums also run across the rows, so that sparse data must keep few of them."""
        if self.name in _WHOLE_NUMBERS:
            dy = self._rows_of_kind("integers")
        elif self.name == "positive":
            dy = self._rows_of_kind("positive")
        elif self.name == "sparse":
            dy = self._rows_of_kind("sparse")
            if few_rows and len(dy) > _LIVE_ROWS:
                dy *= self._few_live_rows()
        else:
            # Plain noise has so small a mean, and so little in common with x, that a kernel could ignore both.
            dy = uniform(self.rng, self.shape, self.dtype)
            dy += self._for_each_row(-0.5, 0.5) * (variance > 0)
            dy += self._for_each_row(-0.5, 0.5) * (x > mean.astype(x.dtype))
        return converted(dy, self.dtype.numpy)

    def weights(self, count: int) -> Array:
        """Returns weights. Most are positive, so that dy times the weight keeps what dy has in common with x."""
        signs = np.where(self.rng.random(count) < _NEGATIVE_WEIGHTS, -1, 1)
        if self.name in _UNIT_WEIGHTS:
            return signs
        if self.name == "integers":
            return signs * integers(self.rng, (count,), self.dtype, 3, signed=False)
        return signs * self.rng.uniform(0.5, 1.5, count)

    def biases(self, count: int) -> Array:
        return np.zeros(count) if self.name in _UNIT_WEIGHTS else uniform(self.rng, (count,), F64)

    def estimates(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """Returns running statistics: of the same order as the rows' own, but clearly not those."""
        other_mean = mean + self._for_each_row(-0.5, 0.5) * np.sqrt(variance + self.eps)
        return other_mean, variance * 2 ** self._for_each_row(-2, 2)

    def _for_each_row(self, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, (self.shape[0], 1)).astype(np.float32)

    def _rows_of_kind(self, kind: str) -> Array:
        if kind in ("random", "unit"):
            return self._ordinary_rows()
        if kind == "sparse":
            return self._sparse_rows()
        rows = row_kinds.Input(self.shape, self.dtype, axes=(), summed_axes=(1,), is_data=True)
        return row_kinds.make(kind, self.rng, {"rows": rows})["rows"]

    def _ordinary_rows(self) -> Array:
        """Returns rows that differ in mean and spread. The mean also drifts along each, so that its parts differ."""
        rows = uniform(self.rng, self.shape, self.dtype)
        rows += np.linspace(-0.5, 0.5, self.shape[1], dtype=np.float32)
        rows += self._for_each_row(-0.5, 0.5)
        rows *= 2 ** self._for_each_row(-1, 1)
        return rows

    def _sparse_rows(self) -> Array:
        """Returns rows with so few terms that each counts, and yet enough of them that no long stretch is without one.

        Both ends are live, and the other places move from row to row.
        """
        count, length = self.shape
        terms = int(np.clip(length // _SPARSE_SPACING, *_SPARSE_TERMS))
        spacing = math.ceil(length / terms)
        places = np.arange(0, length, spacing) + (self.rng.integers(spacing) + np.arange(count)[:, None]) % spacing
        places = np.column_stack([np.zeros(count, int), places.clip(max=length - 1), np.full(count, length - 1)])
        values = uniform(self.rng, places.shape, self.dtype)
        rows = np.zeros(self.shape, values.dtype)
        size = min(math.sqrt(spacing), _LARGEST_SPARSE_FACTOR)  # The variance is then near 1, and outweighs eps.
        np.put_along_axis(rows, places, (values + np.sign(values)) * (size / 2), axis=1)
        return rows

    def _few_live_rows(self) -> Array:
        """Returns a column of flags: for the first row, the last, and a few others."""
        live = np.zeros((self.shape[0], 1), bool)
        live[[0, -1, *self.rng.integers(len(live), size=_LIVE_ROWS - 2)]] = True
        return live

    def _far_rows(self) -> Array:
        """Returns whole numbers close to one that is as large as the type allows while the row's sum is exact."""
        farthest = min(2**self.dtype.precision, exact_limit(self.compute) // self.shape[1], _FARTHEST)
        centres = np.floor(self._for_each_row(0.75, 1) * max(farthest - 2 * _FAR_SPREAD, 0))
        spread = integers(self.rng, self.shape, self.dtype, _FAR_SPREAD)
        is_constant = np.ptp(spread, axis=1, keepdims=True) == 0  # No method finds a variance of 0 far from 0.
        return np.where(is_constant, 0, spread + np.copysign(centres, self._for_each_row(-1, 1)))

    def _limit_means(self, rows: Array, mean: Array, variance: Array) -> None:
        """Moves each row towards 0 until its variance can be judged, in place.

        A sum of n terms may be off by e = 2 u (n + 2) of their magnitudes. For a mean of r standard deviations, that
        leaves the variance uncertain by 2 e r of itself after two passes, and by 3 e r^2 after one. Rounding the
        values to their own type costs as a sum of one term does.
        """
        sum_error = 2 * self.compute.roundoff * (self.shape[1] + 2)
        deviations = _SHARE_OF_VARIANCE / (2 * max(sum_error, 2 * self.dtype.roundoff))
        if self.one_pass:
            deviations = min(deviations, math.sqrt(_SHARE_OF_VARIANCE / (3 * sum_error)))
        limit = deviations * np.sqrt(variance + self.eps)
        excess = mean - np.clip(mean, -limit, limit)
        if excess.any():
            rows -= np.rint(excess) if self.name in _WHOLE_NUMBERS else excess


def _keep_outliers_from_the_start(rows: Array, mean: Array, variance: Array) -> None:
    """Exchanges a first value that lies far out with a neighbour. Some kernels centre a row on its first value."""
    distances = np.abs(rows[:, :3] - mean)
    far = np.flatnonzero(distances[:, 0] > _USUAL_DEVIATIONS * np.sqrt(variance[:, 0]))
    nearest = distances[far].argmin(axis=1)
    rows[far, 0], rows[far, nearest] = rows[far, nearest], rows[far, 0]
