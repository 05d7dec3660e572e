"""MIOpenDriver's activ."""

import math

from ....refs.activ import NAMES
from ..reader import Fields, Flag, Line, Reader, Unsupported

_FLAGS = (
    Flag("-n --batchsize", 100, "count"),
    Flag("-c --in_channels", 3, "count"),
    Flag("-H --in_h", 32, "count"),
    Flag("-W --in_w", 32, "count"),
    Flag("-m --mode", 3, "algorithm"),
    Flag("-A --alpha", 1.0, "alpha"),
    Flag("-B --beta", 1.0, "beta"),
    Flag("-G --gamma", 1.0, "gamma"),
    Flag("-F --forw", 0, "direction"),
)
_MODES = dict(enumerate(NAMES[:10]))
_CLAMP = "10"


def _read(line: Line) -> list[Fields]:
    if line.text("mode") == _CLAMP:
        raise Unsupported("it needs the mode clamp")
    fields = {
        "count": math.prod(map(line.size, ("batchsize", "in_channels", "in_h", "in_w"))),
        "algorithm": line.choice("mode", _MODES),
        **{name: line.number(name) for name in ("alpha", "beta", "gamma")},
    }
    return [{"direction": direction, **fields} for direction in line.directions()]


READERS = (Reader("activ", "activ", _FLAGS, _read),)
