"""MIOpenDriver's layernorm, addlayernorm, t5layernorm and groupnorm.

MIOpen logs all four with a flag for each axis, although only groupnorm's driver has those flags. Here all have them.
"""

import math

from ....core.buffer import packed_strides
from ....core.errors import InputError
from ....core.parsing import show_shape
from ..reader import Fields, Flag, Line, Reader, Unsupported

_AXES = ("-n --batchsize", "-c --in_channels", "-D --in_d", "-H --in_h", "-W --in_w")
_EPS = Flag("-e --eps", 1e-5, "eps")
_FIRST_NORMALISED = Flag("-o --normalized_dim", 3, "rows cols")
_ROW_FLAGS = (Flag("-X --input", "100x3x32x32", "rows cols"), *(Flag(axis, 0, "rows cols") for axis in _AXES), _EPS)
_GROUP_FLAGS = (
    Flag("-n --batchsize", 32, "n"),
    Flag("-c --in_channels", 32, "c"),
    *(Flag(axis, 14, "spatial") for axis in _AXES[2:]),
    Flag("-g --num_groups", 4, "groups"),
    _EPS,
)


def _choices(forw: int, mode: int) -> tuple[Flag, Flag]:
    return Flag("-F --forw", forw, "direction"), Flag("-m --mode", mode, "affine")


def _settings(line: Line, without_weights: int) -> Fields:
    """Returns eps, and whether there are weights. The four commands number their modes in one series."""
    return {
        "eps": line.number("eps"),
        "affine": line.choice("mode", {without_weights: False, without_weights + 1: True}),
    }


def _shape(line: Line) -> tuple[int, ...]:
    axes = [name for name in (axis.split("--")[1] for axis in _AXES) if name in line]
    if axes and "input" in line:
        raise InputError("the tensor is given both by --input and axis by axis")
    if axes:
        return tuple(line.size(name) for name in axes if name != "in_d" or line.size(name))
    shape, layout = line.tensor("input")
    if layout not in ("", "NCHW", "NCDHW", show_shape(packed_strides(shape))):
        raise Unsupported(f"it needs rows that are not contiguous ({layout[:40]})")
    return shape


def _rows_and_cols(shape: tuple[int, ...], first_normalised: int) -> Fields:
    return {"rows": math.prod(shape[:first_normalised]), "cols": math.prod(shape[first_normalised:])}


def _layernorm_sizes(line: Line) -> Fields:
    shape, first = _shape(line), line.size("normalized_dim")
    if "normalized_dim" not in line and (line.is_logged or first >= len(shape)):
        first = min(first, len(shape) - 1)
        line.note = "layernorm's first normalised axis is not given, and is taken to be the fourth, or else the last"
    if first > len(shape):
        raise InputError(f"normalized_dim is {first}, but the tensor has {len(shape)} axes")
    return _rows_and_cols(shape, first)


def _layernorm(line: Line) -> list[Fields]:
    fields = _layernorm_sizes(line) | _settings(line, 0)
    return [{"direction": direction, **fields} for direction in line.directions()]


def _addlayernorm(line: Line) -> list[Fields]:
    fields = _layernorm_sizes(line) | _settings(line, 2)
    return [{"direction": "forward", "with_x2": True, **fields}] if "forward" in line.directions() else []


def _t5layernorm(line: Line) -> list[Fields]:
    fields = _rows_and_cols(_shape(line), -1) | _settings(line, 4)
    return [{"direction": direction, **fields} for direction in line.directions()]


def _groupnorm(line: Line) -> list[Fields]:
    """The driver leaves out a depth or a height of 0. The log leaves out their flags, which the driver takes for 14."""
    lengths = [line.size(name) for name in ("in_d", "in_h") if name in line or not line.is_logged]
    if "in_d" not in line and "in_w" in line and not line.is_logged:
        line.note = "groupnorm has a depth of 14, which is MIOpenDriver's default. -D 0 leaves it out"
    spatial = math.prod(length for length in lengths if length) * line.size("in_w")
    fields = line.sizes(n="batchsize", c="in_channels", groups="num_groups") | _settings(line, 0)
    return [{"spatial": spatial, **fields}] if "forward" in line.directions() else []


READERS = (
    Reader("layernorm", "layernorm", (*_ROW_FLAGS, _FIRST_NORMALISED, *_choices(forw=1, mode=0)), _layernorm),
    Reader("addlayernorm", "layernorm", (*_ROW_FLAGS, _FIRST_NORMALISED, *_choices(forw=1, mode=2)), _addlayernorm),
    Reader("t5layernorm", "rmsnorm", (*_ROW_FLAGS, *_choices(forw=0, mode=5)), _t5layernorm),
    Reader("groupnorm", "groupnorm", (*_GROUP_FLAGS, *_choices(forw=1, mode=0)), _groupnorm),
)
