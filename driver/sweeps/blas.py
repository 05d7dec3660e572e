"""What rocblas-bench and hipblaslt-bench have in common: one parser, and one column-major gemm."""

import cmath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import InputError
from ..core.not_run import NotRun
from ..core.request import Request
from ..ops.gemm import Gemm
from ..ops.gemm.fusion import SWITCHES, may_be_mixed
from ..refs import dtypes
from . import c_numbers
from .found import unsupported

_LETTERS = {
    "h": "f16_r",
    "s": "f32_r",
    "d": "f64_r",
    "c": "f32_c",
    "z": "f64_c",
    "i": "i32_r",
    "x": "xf32_r",
    "i8": "i8_r",
}
_ALIASES = {
    "f": "function",
    "r": "precision",
    "sizem": "m",
    "sizen": "n",
    "sizek": "k",
    "batch": "batch_count",
    "i": "iters",
    "j": "cold_iters",
    "v": "verify",
    "t": "test",
    "h": "help",
    "init": "initialization",
}
DEFAULT_SIZE = 128
"""Both tools' default for m, n and k."""
_OPERAND_TYPES = (*dtypes.FLOATS, dtypes.C64, dtypes.C128, dtypes.I8, *dtypes.FP8)
_FP8_TYPES = {"f8_r": dtypes.E4M3, "bf8_r": dtypes.E5M2, "f8_fnuz_r": dtypes.E4M3FNUZ, "bf8_fnuz_r": dtypes.E5M2FNUZ}
_AMBIGUOUS_TYPES = ("f8_r", "bf8_r")
"""These mean OCP's formats today. In 2024, on MI300, they meant the fnuz ones."""
_AXES = {"a": ("m", "k"), "b": ("k", "n"), "c": ("m", "n"), "d": ("m", "n")}


def read_options(
    tool: str, words: Sequence[str], valued: Collection[str], switches: Collection[str], either: Collection[str] = ()
) -> dict[str, list[str]]:
    """Returns the values of each option, in order. A switch has "1". One in `either` takes a number or nothing."""
    options: dict[str, list[str]] = {}
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        match = re.fullmatch(r"-(\w)|--(\w[\w-]+)", word)
        spelled = match[1] or match[2] if match else ""
        name = _ALIASES.get(spelled, spelled)
        number_follows = bool(waiting) and waiting[-1].isdigit()
        if name in switches or (name in either and not number_follows):
            value = "1"
        elif name not in valued and name not in either and not name.startswith("adaptive_"):
            raise InputError(f"{tool} has no option {word[:40]!r}")
        elif not waiting:
            raise InputError(f"{word} has no value")
        else:
            value = waiting.pop()
        options.setdefault(name, []).append(value)
    return options


def from_keys(values: Mapping[str, str]) -> dict[str, str]:
    """Returns a YAML entry's values under the names of the flags."""
    named = {{"M": "m", "N": "n", "K": "k"}.get(key, key): value for key, value in values.items()}
    if missing := [name for name in "mnk" if name not in named]:
        raise InputError(f"the entry has no {missing[0].upper()}")
    return {key: {"true": "1", "false": "0"}.get(value.lower(), value) for key, value in named.items()}


def is_on(values: Mapping[str, str], name: str) -> bool:
    return values.get(name, "0") not in ("0", "none", "")


def type_name(name: str, text: str) -> str:
    spelled = _LETTERS.get(text, text)
    if not re.fullmatch(r"(x?b?f|[iue])[0-9]\w{0,12}_[rc]", spelled):
        raise InputError(f"{name} is {text[:40]!r}, which is not a type")
    return spelled


def element_type(name: str) -> dtypes.DType | None:
    """Returns our type for one that `type_name` returned, if we have it."""
    return _FP8_TYPES.get(name) or dtypes.BY_NAME.get(name)


@dataclass
class LoggedGemm:
    """A gemm after the tool's own defaults and repairs."""

    values: Mapping[str, str]
    types: Sequence[str]
    """Of A, B, C and D."""
    compute: str
    in_place: bool
    batch: int
    needs: list[str] = field(default_factory=list)
    """Whatever it asks for that hipdriver cannot do."""
    fields: dict[str, Any] = field(default_factory=dict)
    fused: dict[str, Any] = field(default_factory=dict)
    """The fields for its scales, bias and activation."""
    notes: list[str] = field(default_factory=list)
    """How the problem differs from the command."""

    def read_sizes(self, transposes: Sequence[str], default_ld: int) -> None:
        """Sets the sizes, transposes and leading dimensions. A leading dimension that is too small is raised."""
        self.fields["layout"] = "col"
        for name in "mnk":
            self.fields[name] = c_numbers.size(name, self.values.get(name, str(DEFAULT_SIZE)))
        self.fields["batch"] = self.batch
        for matrix, name in zip("ab", transposes, strict=True):
            letter = self.values.get(name, "N")[:1].upper()
            if letter not in ("N", "T", "C"):
                raise InputError(f"{name} is {self.values[name][:40]!r}, not N, T or C")
            self.fields[f"trans_{matrix}"] = "NTC".index(letter)
        for matrix in self._matrices:
            given = c_numbers.integer(f"ld{matrix}", self.values.get(f"ld{matrix}", str(default_ld)))
            rows, _ = self._stored_shape(matrix)
            self.fields[f"ld{matrix}"] = max(given, rows, 1)

    def read_strides(self, default: int | None, raised: str) -> None:
        """Sets the batch strides. With no default they are packed. Those in `raised` are never less than packed."""
        if self.batch <= 1:
            return
        for matrix in self._matrices:
            name = f"stride_{matrix}"
            _, columns = self._stored_shape(matrix)
            packed = self.fields[f"ld{matrix}"] * columns
            given = c_numbers.size(name, self.values.get(name, str(packed if default is None else default)))
            self.fields[name] = max(given, packed) if matrix in raised else given

    def request(self) -> Request | NotRun:
        """Returns the problem to run, or the record of why it cannot be run."""
        scales = {"alpha": self._scale("alpha"), "beta": self._scale("beta")}
        a_type, _, c_type, _ = self.types
        dtype, b_dtype, out_dtype, _ = map(element_type, self.types)
        if need := self._unsupported_types(dtype, b_dtype, out_dtype):
            self.needs.append(need)
        if dtype and not self.needs:
            given = self.fields | scales | {"in_place": self.in_place, "dtype": dtype, "out_dtype": out_dtype}
            given |= dict.fromkeys(SWITCHES) | self.fused  # A kernel would settle any that is not given.
            given["b_dtype"] = None if b_dtype == dtype else b_dtype
            try:
                Gemm.from_fields(given)
            except InputError as error:
                self.needs.append(f"what is not allowed here ({error})")
            else:
                return Request(Gemm, given, self._calls, "; and ".join([*self._type_notes(dtype), *self.notes]))
        types = {"dtype": str(dtype or a_type), "out_dtype": str(out_dtype or c_type)}
        return unsupported("gemm", f"it needs {', and '.join(self.needs)}", types | self.fields, self._calls)

    def _unsupported_types(
        self, dtype: dtypes.DType | None, b_dtype: dtypes.DType | None, out_dtype: dtypes.DType | None
    ) -> str:
        """Returns what hipdriver lacks for these types, or nothing."""
        a, b, c, d = self.types
        if a != b and not (dtype and b_dtype and may_be_mixed(dtype, b_dtype)):
            return f"unequal types of A and B, {a} and {b}"
        if c != d:
            return f"unequal types of C and D, {c} and {d}"
        if out_dtype is None:
            return f"the type {c}"
        if dtype is None or dtype not in _OPERAND_TYPES:
            return f"the type {a}"
        if self.compute not in (a, f"{dtypes.natural_compute(dtype)}_r"):
            return f"the compute type {self.compute} for {a}"
        return ""

    def _type_notes(self, dtype: dtypes.DType) -> Iterator[str]:
        """Yields what an ambiguous type was taken for, and whether the command asks for narrower sums than it gets."""
        for name in _AMBIGUOUS_TYPES:
            if name in self.types:
                other = name.replace("_r", "_fnuz_r")
                yield f"{name} is taken for {_FP8_TYPES[name]}, OCP's format (for MI300's, write {other})"
        natural = dtypes.natural_compute(dtype)
        if dtype.kind != "complex" and self.compute != f"{natural}_r":
            yield f"the compute type {self.compute} is replaced by {natural}, or by a kernel's own 'compute' line"

    @property
    def _matrices(self) -> str:
        return "abc" if self.in_place else "abcd"

    @property
    def _calls(self) -> int:
        return c_numbers.size("call_count", self.values.get("call_count", "1"))

    def _stored_shape(self, matrix: str) -> tuple[int, int]:
        """Returns the rows and columns of the matrix as it lies in memory."""
        rows, columns = (self.fields[name] for name in _AXES[matrix])
        return (columns, rows) if self.fields.get(f"trans_{matrix}") else (rows, columns)

    def _scale(self, name: str) -> complex:
        value: complex = c_numbers.real(name, self.values.get(name, "1" if name == "alpha" else "0"))
        if self.types[0].endswith("_c"):
            value = complex(value.real, c_numbers.real(f"{name}i", self.values.get(f"{name}i", "0")))
        if not cmath.isfinite(value):
            self.needs.append(f"{name} = {value}, which a log writes for a null pointer")
            return 0
        return int(value.real) if self.compute == "i32_r" else value  # The tool converts it to the compute type.
