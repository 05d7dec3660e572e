"""MIOpenDriver's gemm."""

from ..reader import Fields, Flag, Line, Reader

_FLAGS = (
    Flag("-m --a_h", 256, "m"),
    Flag("-k --a_w", 256, "k"),
    Flag("-n --b_w", 256, "n"),
    Flag("-b --batch_count", 1, "batch"),
    Flag("-u --transA", 0, "trans_a"),
    Flag("-v --transB", 0, "trans_b"),
    Flag("-C --isColMajor", 0, "layout"),
    Flag("-A --alpha", 1.0, "alpha"),
    Flag("-B --beta", 0.0, "beta"),
    Flag("-F --forw", 1),
    Flag("-p --parallel", 0),
)
_NOT_FUSED = dict.fromkeys(("b_dtype", "scale_a", "scale_b", "scale_d", "bias", "activation"))
"""A kernel would settle any of these that is not given."""


def _read(line: Line) -> list[Fields]:
    if "forward" not in line.directions():
        return []
    scales = {name: line.number(name) for name in ("alpha", "beta") if name in line}
    storage = {
        "trans_a": int(line.is_on("transA")),
        "trans_b": int(line.is_on("transB")),
        "layout": "col" if line.is_on("isColMajor") else "row",
        "in_place": True,
    }
    return [{**line.sizes(m="a_h", n="b_w", k="a_w", batch="batch_count"), **storage, **scales, **_NOT_FUSED}]


READERS = (Reader("gemm", "gemm", _FLAGS, _read),)
