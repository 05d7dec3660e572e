"""MIOpenDriver's command lines, read as it reads them."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.errors import InputError
from ..core.operator import Operator
from ..core.parsing import parse_dtype
from ..core.request import Request
from ..ops import OPERATORS
from ..ops.catalog import split_type_suffix
from ..ops.gemm import Gemm
from ..ops.getitem import Getitem
from ..ops.softmax import Softmax
from ..refs.dtypes import DType
from . import c_numbers
from .found import Command, Ignored, unsupported

_COMMON = {"i": "iter", "t": "time", "V": "verify", "F": "forw", "w": "wall"}
_SCALES = {"A": "alpha", "B": "beta"}
_FLAGS = {
    "gemm": {
        **_SCALES,
        "m": "a_h",
        "k": "a_w",
        "n": "b_w",
        "u": "transA",
        "v": "transB",
        "C": "isColMajor",
        "b": "batch_count",
        "p": "parallel",
    },
    "softmax": {
        **_SCALES,
        "n": "batchsize",
        "c": "in_channels",
        "H": "in_h",
        "W": "in_w",
        "a": "algorithm",
        "m": "mode",
        "L": "layout",
    },
    "getitem": {
        "O": "doutput",
        "N": "dinput",
        "D": "indexs",
        "1": "indexcount",
        "2": "dimcount",
        "3": "dims",
        "4": "slicecount",
        "5": "slices",
        "6": "offset",
    },
}
"""MIOpenDriver's flags by letter. A log keeps their meanings and defaults, whatever hipdriver's own flags become."""
_HELP = ("-h", "--help", "-?")


def directions_of(forw: int) -> list[str]:
    """Returns the directions that -F asks for: 0 for both, 1 for forward, 2 for backward, and 3 for both."""
    if forw == 1:
        return ["forward"]
    if forw == 0 or forw % 2:
        return ["forward", "backward"]
    return ["backward"]


def dtype_of_suffix(op: str, suffix: str, also_given: Sequence[DType], given_as: str) -> DType:
    """Returns the type in a name such as gemmfp16. Raises InputError if another type is given beside it."""
    dtype = parse_dtype(suffix)
    if any(other != dtype for other in also_given):
        raise InputError(f"{op}{suffix} already says the type, and {given_as} says another")
    return dtype


def from_words(words: Sequence[str]) -> Sequence[Command]:
    starts_with_name = bool(words) and re.fullmatch(r"[A-Za-z]\w{0,40}", words[0])
    if not starts_with_name or (len(words) > 1 and not words[1].startswith("-")):
        return []  # Prose that mentions the program.
    name = words[0]
    if name in ("getitemfp32", "getitemf16") or "-doutput" in words:
        raise InputError("MIOpen's log leaves the commas out of getitem's shapes, so the line cannot be read back")
    op, suffix = split_type_suffix(name)
    if op not in _FLAGS:
        if len(words) == 1:
            return []  # One word after the program's name may be prose too.
        return [Ignored(re.sub(r"(b?fp16|fp32|fp64|int8)$", "", name))]
    if any(word in _HELP for word in words[1::2]):
        return [Ignored("help")]
    values = _values(op, words[1:])
    operator = OPERATORS[op]
    forw = c_numbers.integer("-F", values.get("forw", "1" if op == "gemm" else "0"))
    directions = [direction for direction in directions_of(forw) if direction in operator.directions]
    if not directions:
        return [Ignored(f"{op} -F {forw}")]
    dtype = parse_dtype(suffix or "f32")
    if op == "getitem":
        return [_getitem(values, {"dtype": dtype})]
    scales = {name: _scale(name, values[name]) for name in _SCALES.values() if name in values}
    if op == "gemm":
        return [Request(Gemm, {"dtype": dtype, **_gemm(values), **scales})]
    return [Request(Softmax, {"dtype": dtype, "direction": each, **_softmax(values), **scales}) for each in directions]


def _values(op: str, words: Sequence[str]) -> dict[str, str]:
    """Returns each flag's last value. Every flag takes one, and a short flag is known by its first letter."""
    flags = _COMMON | _FLAGS[op]
    values = {}
    for flag, value in itertools.zip_longest(words[::2], words[1::2]):
        name = None
        if flag.startswith("--"):
            name = flag[2:]
        elif flag.startswith("-"):
            name = flags.get(flag[1:2])
        if name is None or name not in flags.values():
            raise InputError(f"MIOpenDriver {op} has no flag {flag[:40]!r}")
        if value is None:
            raise InputError(f"{flag[:40]} has no value")
        values[name] = value
    return values


def _scale(name: str, text: str) -> float:
    if not math.isfinite(value := c_numbers.real(name, text)):
        raise InputError(f"{name} is not finite")
    return value


def _sizes(values: Mapping[str, str], **defaults: tuple[str, int]) -> dict[str, Any]:
    """Returns a size for each field, which comes with MIOpenDriver's flag and default."""
    return {field: c_numbers.size(name, values.get(name, str(default))) for field, (name, default) in defaults.items()}


def _gemm(values: Mapping[str, str]) -> dict[str, Any]:
    is_on = {name: c_numbers.integer(name, values.get(name, "0")) != 0 for name in ("transA", "transB", "isColMajor")}
    return _sizes(values, m=("a_h", 256), n=("b_w", 256), k=("a_w", 256), batch=("batch_count", 1)) | {
        "trans_a": int(is_on["transA"]),
        "trans_b": int(is_on["transB"]),
        "layout": "col" if is_on["isColMajor"] else "row",
        "in_place": True,
    }


def _softmax(values: Mapping[str, str]) -> dict[str, Any]:
    given = _sizes(values, n=("batchsize", 100), c=("in_channels", 3), h=("in_h", 32), w=("in_w", 32))
    texts = {name: str(c_numbers.integer(name, values.get(name, "1"))) for name in ("algorithm", "mode")}
    return given | _parsed(Softmax, texts | {"layout": values.get("layout", "NCHW")})


def _getitem(values: Mapping[str, str], given: dict[str, Any]) -> Command:
    names = {"dy": "doutput", "dx": "dinput", "indices": "indexs", "dims": "dims", "slices": "slices"}
    default = {"dy": "128x128", "dx": "128x128", "indices": "128", "dims": "0", "slices": ""}
    texts = {field: values.get(name, default[field]) for field, name in names.items()}
    if c_numbers.integer("offset", values.get("offset", "0")):
        needs = "it has an offset, on which MIOpen's own kernel and reference disagree"
    elif "x" in texts["indices"]:
        needs = "it has an index tensor with several axes"
    else:
        counts = _sizes(values, index_count=("indexcount", 1), dim_count=("dimcount", 1), slice_count=("slicecount", 0))
        return Request(Getitem, given | _parsed(Getitem, texts) | counts)
    fields = {name: text for name, text in texts.items() if text}
    return unsupported("getitem", needs, {"dtype": given["dtype"].name, **fields})


def _parsed(operator: type[Operator], texts: Mapping[str, str]) -> dict[str, Any]:
    given = {}
    for name, text in texts.items():
        try:
            given[name] = operator.declared_fields[name].parse(text)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return given
