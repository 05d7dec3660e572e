"""The right value of a product, block by block, with its error bound. The manual derives the bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from ..accuracy import Expected, exact_limit
from ..blocks import Block
from ..dtypes import F32, TF32, Array, DType, widen
from .products import Product
from .sums import Axis

_EXTRA_ROUNDINGS = 16
"""Besides one for each term: those of the products, of the bias, of Winograd's transforms and of this reference."""
_WINOGRAD_GROWTH = 41**2
"""The most by which the transforms of F(6x6, 3x3) multiply an error. Smaller tiles have less."""
_NARROW_WINOGRAD_GROWTH = 4**2
"""The same for F(2x2, 3x3), whose transformed tiles may be rounded to a 16-bit element type."""
_SPATIAL = (3, 4, 5)


@dataclass(frozen=True)
class Bounded:
    """A product plus a bias, as a kernel with these types may compute it."""

    product: Product
    bias: Array | None
    """[groups, channels]"""
    dtype: DType
    out_dtype: DType
    compute: DType
    integers: bool = False
    """The operands hold whole numbers, so the result is exact if no sum can grow too large."""
    winograd: bool = False

    def expect(self, block: Block) -> Expected:
        """Returns one block of the result with its bound."""
        bias = 0.0 if self.bias is None else _within(self.product.spread(widen(self.bias)), block)
        bound: Array | float = 0.0
        if self.is_exact:  # What is exact for the kernel is exact for sgemm.
            total = self._sum(block, np.float32 if self.compute.precision <= F32.precision else np.float64)
        else:
            total = self._sum(block, np.float64)
            bound = self._winograd_bound(block, bias) if self.winograd else self._direct_bound(block, bias)
        if self.bias is None:
            return Expected(total, bound)
        return Expected(total + bias, bound + self._rounding_before_bias(total, bound) * (bias != 0))

    @cached_property
    def is_exact(self) -> bool:
        """Whether no order of summing can round."""
        if self.compute.kind == "int":
            return True
        if self.winograd or not self.integers:
            return False
        images, filters = self.product.images, self.product.filters
        largest = _largest(images)
        if max(largest, _largest(filters)) > 2**self.compute.precision:
            return False
        line_sums = np.abs(filters).sum(self.product.summed_axes, np.float64)
        bias = 0 if self.bias is None else _largest(self.bias)
        return largest * float(line_sums.max()) + bias <= exact_limit(self._summed_in)

    def _sum(self, block: Block, storage: DTypeLike, *, of_magnitudes: bool = False) -> Array:
        """Returns the block in float64, summed in `storage`."""
        total = None
        for images, filters, axes in self.product.pieces(block):
            if of_magnitudes:
                images, filters = np.abs(images), np.abs(filters)
            images, filters = (each.astype(storage, order="C", copy=False) for each in (images, filters))
            part = self.product.compute(images, filters, axes)
            total = part if total is None else total + part
        assert total is not None
        return widen(total)

    def _direct_bound(self, block: Block, bias: Array | float) -> Array:
        """Returns gemm's bound, since each element is a dot product."""
        return self._summing_error(block, self._sum(block, np.float64, of_magnitudes=True), bias)

    def _winograd_bound(self, block: Block, bias: Array | float) -> Array:
        """Returns a bound in which every pixel counts as the largest of its plane, since the transforms mix them."""
        norms = _within(self._norms, block)
        bound = self._summing_error(block, _WINOGRAD_GROWTH * norms, bias)
        if self.dtype.precision < self.compute.precision:
            bound = bound + 4 * self.dtype.roundoff * _NARROW_WINOGRAD_GROWTH * norms
        return bound

    def _summing_error(self, block: Block, magnitudes: Array, bias: Array | float) -> Array:
        one_rounding = 2 * self._summed_in.roundoff * (magnitudes + np.abs(bias)) + self._summed_in.tiny
        bound = (_within(self._terms, block) + _EXTRA_ROUNDINGS) * one_rounding
        if self.compute == TF32:
            bound += 2.0**-9 * magnitudes  # Both factors may be cut off to 10 fraction bits.
        return bound

    def _rounding_before_bias(self, total: Array, bound: Array | float) -> Array | float:
        """Returns what storing the sum costs. MIOpen and cuDNN add the bias to the stored sum, in a second kernel."""
        if self.out_dtype.precision >= self._summed_in.precision:
            return 0.0
        if self.is_exact:
            return np.abs(self.out_dtype.round_to_precision(np.ascontiguousarray(total)) - total)
        return self.out_dtype.ulp(np.ascontiguousarray(np.abs(total) + bound)) / 2

    @cached_property
    def _terms(self) -> Array:
        """For each channel of the result, the most terms of a sum that are not zero."""
        return self.product.spread(np.count_nonzero(self.product.filters, self.product.summed_axes))

    @cached_property
    def _norms(self) -> Array:
        """The product of each image plane's largest magnitude and each filter plane's sum of magnitudes."""
        peaks = widen(np.abs(self.product.images).max(_SPATIAL, keepdims=True))
        totals = np.abs(self.product.filters).sum(_SPATIAL, np.float64, keepdims=True)
        return self.product.compute(peaks, totals, [Axis()] * len(_SPATIAL))

    @property
    def _summed_in(self) -> DType:
        return F32 if self.compute == TF32 else self.compute


def _within(values: Array, block: Block) -> Array:
    """Returns a block of an array that has the length 1 along the axes on which it does not vary."""
    return values[tuple(part if size > 1 else slice(None) for part, size in zip(block, values.shape, strict=True))]


def _largest(values: Array) -> float:
    return max(float(values.max()), -float(values.min()))
