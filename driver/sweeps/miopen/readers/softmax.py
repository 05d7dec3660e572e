"""MIOpenDriver's softmax."""

from ....ops import OPERATORS
from ..reader import Fields, Flag, Line, Reader

_FLAGS = (
    Flag("-n --batchsize", 100, "n"),
    Flag("-c --in_channels", 3, "c"),
    Flag("-H --in_h", 32, "h"),
    Flag("-W --in_w", 32, "w"),
    Flag("-a --algorithm", 1, "algorithm"),
    Flag("-m --mode", 1, "mode"),
    Flag("-L --layout", "NCHW", "layout"),
    Flag("-A --alpha", 1.0, "alpha"),
    Flag("-B --beta", 0.0, "beta"),
    Flag("-F --forw", 0, "direction"),
)


def _read(line: Line) -> list[Fields]:
    directions = line.directions()
    scales = {name: line.number(name) for name in ("alpha", "beta") if name in line}
    sizes = line.sizes(n="batchsize", c="in_channels", h="in_h", w="in_w")
    texts = {name: str(line.integer(name)) for name in ("algorithm", "mode")}
    choices = line.parsed(OPERATORS["softmax"], texts | {"layout": line.text("layout")})
    return [{"direction": direction, **sizes, **choices, **scales} for direction in directions]


READERS = (Reader("softmax", "softmax", _FLAGS, _read),)
