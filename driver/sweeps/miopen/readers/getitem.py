"""MIOpenDriver's getitem."""

from ....ops import OPERATORS
from ..reader import Fields, Flag, Line, Reader, Unsupported

_FLAGS = (
    Flag("-O --doutput", "128x128", "dy"),
    Flag("-N --dinput", "128x128", "dx"),
    Flag("-D --indexs", "128", "indices"),
    Flag("-1 --indexcount", 1, "index_count"),
    Flag("-2 --dimcount", 1, "dim_count"),
    Flag("-3 --dims", "0", "dims"),
    Flag("-4 --slicecount", 0, "slice_count"),
    Flag("-5 --slices", "", "slices"),
    Flag("-6 --offset", 0),
    Flag("-F --forw", 0),
)


def _read(line: Line) -> list[Fields]:
    if "backward" not in line.directions():
        return []
    names = {"dy": "doutput", "dx": "dinput", "indices": "indexs", "dims": "dims", "slices": "slices"}
    texts = {field: line.text(name) for field, name in names.items()}
    nearest = {field: text for field, text in texts.items() if text}
    if line.is_on("offset"):
        raise Unsupported("it has an offset, on which MIOpen's own kernel and reference disagree", nearest)
    if "x" in texts["indices"]:
        raise Unsupported("it has an index tensor with several axes", nearest)
    counts = line.sizes(index_count="indexcount", dim_count="dimcount", slice_count="slicecount")
    return [line.parsed(OPERATORS["getitem"], texts) | counts]


READERS = (Reader("getitem", "getitem", _FLAGS, _read),)
