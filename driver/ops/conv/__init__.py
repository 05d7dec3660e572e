"""Convolution: the operator, its data sets and its probes."""

from .operator import Conv

__all__ = ["Conv"]
