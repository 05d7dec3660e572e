"""MIOpenDriver's rope. Its tables have the shape of x without the first axis, and the type of x."""

import math

from ..reader import Fields, Flag, Line, Reader, Unsupported

_FLAGS = (
    # MIOpen logs this flag with one dash, which its own driver then takes for -i.
    Flag("-X -input --input", "100x3x32x32", "algorithm table_dtype tokens heads head_dim"),
    Flag("-F --forw", 1, "direction"),
)


def _read(line: Line) -> list[Fields]:
    (tokens, *rest), order = line.tensor("input")
    if order:
        raise Unsupported("it gives a layout or strides, and rope takes only packed tensors")
    table_size = math.prod(rest)
    if table_size % 2:
        raise Unsupported("its tables have an odd number of elements, so one has no partner")
    head_dim = rest[-1] if rest[-1] % 2 == 0 else table_size  # Pairs run on from one row into the next.
    sizes = {"tokens": tokens, "heads": table_size // max(head_dim, 1), "head_dim": head_dim}
    return [{"direction": each, "algorithm": "full", "table_dtype": line.dtype, **sizes} for each in line.directions()]


READERS = (Reader("rope", "rope", _FLAGS, _read),)
