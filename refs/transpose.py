"""A change of memory layout, which moves bits and computes nothing."""

from .dtypes import Array


def reference(x: Array, source: str, target: str) -> Array:
    """x's axes are named by the letters of `source`, and the result's by those of `target`."""
    return x.transpose([source.index(axis) for axis in target])
