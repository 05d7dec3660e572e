"""Reading getitem's shapes, index lengths and slices, as MIOpenDriver writes them."""

import re
from typing import TypeAlias

from ...core.errors import InputError
from ...core.parsing import parse_integer, parse_shape, parse_sizes, show_shape
from ...data.generators import Shape

Slice: TypeAlias = tuple[int, ...]
"""The axis, the start, the end and the step."""


def parse_tensor_shape(text: str) -> Shape:
    """MIOpenDriver allows a layout or strides after a comma, and ignores them. So does this."""
    return parse_shape(re.sub(r",\s*([A-Za-z]+|\d+(x\d+)+)\s*$", "", text))


def parse_lengths(text: str) -> Shape:
    if "x" in text.lower():
        raise InputError(f"{text!r} has an index tensor with several axes; give each as one length, as in 12,12")
    return parse_sizes(text)


def parse_slices(text: str) -> tuple[Slice, ...]:
    if not text.strip():
        return ()
    slices = tuple(tuple(map(parse_integer, part.lower().split("x"))) for part in text.split(","))
    if any(len(part) != 4 for part in slices):
        raise InputError(f"{text!r} is not a list of DIMxSTARTxENDxSTEP")
    return slices


def show_slices(slices: tuple[Slice, ...]) -> str:
    return ",".join(map(show_shape, slices))
