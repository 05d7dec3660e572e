"""What rocblas-bench and hipblaslt-bench have in common: one parser, and one column-major gemm."""

import cmath
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import InputError
from ..core.request import Foreign, Request
from ..ops.gemm import Gemm
from ..refs import dtypes
from . import c_numbers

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
_ALIASES = {"f": "function", "r": "precision", "sizem": "m", "sizen": "n", "sizek": "k", "batch": "batch_count"}
_ALIASES |= {"i": "iters", "j": "cold_iters", "v": "verify", "t": "test", "h": "help", "init": "initialization"}


def read_options(
    tool: str, words: Sequence[str], valued: Collection[str], switches: Collection[str], either: Collection[str] = ()
) -> dict[str, list[str]]:
    """Every value of every option, in order. A switch has "1". Those in `either` take a number or nothing."""
    options: dict[str, list[str]] = {}
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        match = re.fullmatch(r"-(\w)|--(\w\w+)", word)
        name = _ALIASES.get(match[1] or match[2], match[1] or match[2]) if match else ""
        if name in switches or (name in either and not (waiting and waiting[-1].isdigit())):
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
    """A YAML entry, under the names of the flags."""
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


@dataclass
class Product:
    """A gemm after the tool's own defaults and repairs, and all in it that we cannot do."""

    values: Mapping[str, str]
    types: Sequence[str]
    """Of A, B, C and D."""
    compute: str
    in_place: bool
    batch: int
    needs: list[str] = field(default_factory=list)
    said: dict[str, Any] = field(default_factory=dict)

    def read_sizes(self, transposes: Sequence[str], usual_ld: int) -> None:
        """A leading dimension that is too small is raised."""
        values, said = self.values, self.said
        said |= {"layout": "col", **{name: c_numbers.size(name, values.get(name, "128")) for name in "mnk"}}
        said["batch"] = self.batch
        for matrix, name in zip("ab", transposes, strict=True):
            letter = values.get(name, "N")[:1].upper()
            if not letter or letter not in "NTC":
                raise InputError(f"{name} is {values[name][:40]!r}, not N, T or C")
            said[f"trans_{matrix}"] = "NTC".index(letter)
        for matrix in self._matrices:
            given = c_numbers.integer(f"ld{matrix}", values.get(f"ld{matrix}", str(usual_ld)))
            said[f"ld{matrix}"] = max(given, self._stored(matrix)[0], 1)

    def read_strides(self, usual: int | None, raised: str) -> None:
        """None is packed. The strides of the matrices in `raised` are raised to that."""
        for matrix in self._matrices if self.batch > 1 else "":
            name, packed = f"stride_{matrix}", self.said[f"ld{matrix}"] * self._stored(matrix)[1]
            given = c_numbers.size(name, self.values.get(name, str(packed if usual is None else usual)))
            self.said[name] = max(given, packed * (matrix in raised))

    def request(self) -> Request:
        a, b, c, d = self.types
        dtype, out_dtype = (dtypes.BY_NAME.get(name) for name in (a, c))
        said = self.said | {name: self._scale(name) for name in ("alpha", "beta")} | {"in_place": self.in_place}
        if a != b or c != d:
            self.needs.append(f"unequal types of {f'A and B, {a} and {b}' if a != b else f'C and D, {c} and {d}'}")
        elif dtype is None or out_dtype is None or dtype not in (*dtypes.FLOATS, dtypes.C64, dtypes.C128, dtypes.I8):
            self.needs.append(f"the type {a if out_dtype else c}")
        elif self.compute not in (a, f"{dtypes.natural_compute(dtype)}_r"):
            self.needs.append(f"the compute type {self.compute} for {a}")
        if not self.needs:
            said |= {"dtype": dtype, "out_dtype": out_dtype}
            try:
                Gemm.from_fields(said)
            except InputError as error:
                self.needs.append(f"what is not allowed here ({error})")
            else:
                return Request(Gemm, said, self._calls)
        named = {"dtype": str(dtype or a), "out_dtype": str(out_dtype or c)}
        described = named | {name: value for name, value in self.said.items() if name not in named}
        return Foreign.request("gemm", f"it needs {', and '.join(self.needs)}", described, self._calls)

    @property
    def _matrices(self) -> str:
        return "abc" if self.in_place else "abcd"

    @property
    def _calls(self) -> int:
        return c_numbers.size("call_count", self.values.get("call_count", "1"))

    def _stored(self, matrix: str) -> tuple[int, int]:
        """Rows and columns."""
        rows, columns = (self.said[name] for name in {"a": "mk", "b": "kn"}.get(matrix, "mn"))
        return (columns, rows) if self.said.get(f"trans_{matrix}") else (rows, columns)

    def _scale(self, name: str) -> complex:
        value: complex = c_numbers.real(name, self.values.get(name, "1" if name == "alpha" else "0"))
        if self.types[0].endswith("_c"):
            value = complex(value.real, c_numbers.real(f"{name}i", self.values.get(f"{name}i", "0")))
        if not cmath.isfinite(value):
            self.needs.append(f"{name} = {value}, which a log writes for a null pointer")
            return 0
        return int(value.real) if self.compute == "i32_r" else value  # The tool converts it to the compute type.
