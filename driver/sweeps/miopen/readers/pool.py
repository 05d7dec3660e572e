"""MIOpenDriver's pool."""

import math

from ....core.errors import InputError
from ....core.parsing import parse_shape
from ..reader import Fields, Flag, Line, Reader, Unsupported

_SIZES = "n c in_d in_h in_w layout"
_FLAGS = (
    Flag("-W --input", "100x3x32x32,NCHW", _SIZES),
    Flag("-n --batchsize", 100, "n"),
    Flag("-c --in_channels", 3, "c"),
    Flag("-D --in_d", 32, "in_d"),
    Flag("-H --in_h", 32, "in_h"),
    Flag("-d --spatial_dim", 2),
    Flag("-Z --win_d", 3, "win_d"),
    Flag("-y --win_h", 3, "win_h"),
    Flag("-x --win_w", 3, "win_w"),
    Flag("-o --pad_d", 0, "pad_d"),
    Flag("-p --pad_h", 0, "pad_h"),
    Flag("-q --pad_w", 0, "pad_w"),
    Flag("-s --pool_stride_d", 1, "stride_d"),
    Flag("-v --pool_stride_h", 1, "stride_h"),
    Flag("-u --pool_stride_w", 1, "stride_w"),
    Flag("-m --mode", "max", "algorithm"),
    Flag("-M --index_position", 0),
    Flag("-I --index_type", "miopenIndexUint8"),
    Flag("-z --pad_mode", "default", "pad_d pad_h pad_w"),
    Flag("-F --forw", 0, "direction"),
)
_LAYOUTS = {"": "nchw", "NCHW": "nchw", "NCDHW": "nchw", "NHWC": "nhwc", "NDHWC": "nhwc"}
_MODES = ("max", "avg", "avg_in")


def _read(line: Line) -> list[Fields]:
    lengths, layout = _input(line)
    fields: Fields = {"algorithm": line.choice("mode", {mode: mode for mode in _MODES}), "layout": layout}
    fields["n"], fields["c"], *image = lengths
    for axis, length in zip("dhw"[-len(image) :], image, strict=True):
        fields |= _along(line, axis, length)
    directions = line.directions()
    if line.is_logged and "forward" in directions and "backward" in directions:
        directions = [
            "backward"
        ]  # MIOpen logs a backward call as -F 0, since its driver needs the forward pass's index.
    with_index = fields["algorithm"] == "max" and directions == ["forward", "backward"]
    return [
        {"direction": direction, **fields, **({"with_index": True} if with_index else {})} for direction in directions
    ]


def _input(line: Line) -> tuple[tuple[int, ...], str]:
    """Returns the input's lengths and its layout. Until August 2022 each length had a flag, and -W was the width."""
    lengths, rest = line.tensor("input")
    if len(lengths) == 1 or "input" not in line:
        depth = ["in_d"] if line.integer("spatial_dim") == 3 else []
        return (*map(line.size, ("batchsize", "in_channels", *depth, "in_h")), lengths[-1]), "nchw"
    if len(lengths) not in (4, 5):
        raise InputError(f"input has {len(lengths)} lengths, and needs 4 or 5")
    if rest.upper() in _LAYOUTS:
        return lengths, _LAYOUTS[rest.upper()]
    if not rest[0].isdigit():
        raise Unsupported(f"it needs the layout {rest[:20]}")
    return lengths, _layout_with(parse_shape(rest), lengths)


def _layout_with(strides: tuple[int, ...], lengths: tuple[int, ...]) -> str:
    """Returns the layout that has these strides. That of an axis of length 1 does not matter."""
    if len(strides) != len(lengths):
        raise InputError(f"input has {len(lengths)} lengths and {len(strides)} strides")
    axes = list(range(len(lengths)))
    for layout, order in (("nchw", axes), ("nhwc", [0, *axes[2:], 1])):
        packed = {axis: math.prod(lengths[later] for later in order[at + 1 :]) for at, axis in enumerate(order)}
        if all(lengths[axis] == 1 or strides[axis] == packed[axis] for axis in axes):
            return layout
    raise Unsupported("it needs an input that is packed in neither NCHW nor NHWC")


def _along(line: Line, axis: str, length: int) -> Fields:
    window, pad, stride = (line.size(f"{name}_{axis}") for name in ("win", "pad", "pool_stride"))
    mode = line.choice("pad_mode", {word: word for word in ("default", "same", "valid")})
    if mode == "valid":
        pad = 0
    elif mode == "same" and stride:
        missing = max(window - (length % stride or stride), 0)
        if missing % 2:
            raise Unsupported("it needs more padding on one side than on the other")
        pad = missing // 2
    return {f"in_{axis}": length, f"win_{axis}": window, f"pad_{axis}": pad, f"stride_{axis}": stride}


READERS = (Reader("pool", "pool", _FLAGS, _read),)
