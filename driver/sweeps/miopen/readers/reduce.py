"""MIOpenDriver's reduce."""

from ....core.errors import InputError
from ....core.parsing import parse_sizes
from ....refs.reduce import EXTREMES, NAMES
from ..reader import USUAL_SUFFIXES, Fields, Flag, Line, Reader, Unsupported

_FLAGS = (
    Flag("-D --DimLengths", "100,60,16,240", "dims axes"),
    Flag("-R --DimsToReduce", "0,2", "dims axes"),
    Flag("-O --ReduceOp", 0, "algorithm"),
    Flag("-I --IndicesUsed", 0, "with_index"),
    Flag("-A --alpha", 1.0, "alpha"),
    Flag("-B --beta", 0.0, "beta"),
    Flag("-C --CompType", 1),
    Flag("-N --NanPropagation", 0),
    Flag("-F --forw", 1),
    Flag("-o --dump_output", 0),
    Flag("-d --in_data", ""),
)
_COMPUTE_TYPES = {0: "f16", 1: "f32", 2: "i32", 3: "i8", 5: "bf16", 6: "f64"}


def _read(line: Line) -> list[Fields]:
    algorithm = line.choice("ReduceOp", dict(enumerate(NAMES)))
    fields: Fields = {
        "algorithm": algorithm,
        "dims": _sizes(line, "DimLengths"),
        "axes": _sizes(line, "DimsToReduce"),
        "with_index": line.is_on("IndicesUsed") and algorithm in EXTREMES,
    }
    compute, usual = line.choice("CompType", _COMPUTE_TYPES), "f64" if line.suffix == "fp64" else "f32"
    if compute.startswith("i"):
        raise Unsupported(f"it needs sums in {compute}")
    if "CompType" in line and compute != usual:
        line.note = f"sums are in {usual}, and not in the {compute} that -C asks for"
    if line.is_logged and line.suffix == "fp64":
        line.note = "alpha is 1 and beta 0, since MIOpen misprints them for reducefp64"
    elif not fields["with_index"]:  # With indices, MIOpen does not scale.
        fields |= {name: line.number(name) for name in ("alpha", "beta")}
    return [fields]


def _sizes(line: Line, name: str) -> tuple[int, ...]:
    try:
        return parse_sizes(line.text(name))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


READERS = (Reader("reduce", "reduce", _FLAGS, _read, suffixes={**USUAL_SUFFIXES, "fp": "f32"}),)
