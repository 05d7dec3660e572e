"""Sums, products, norms and extremes over some axes of a tensor."""

from .operator import Reduce

__all__ = ["Reduce"]
