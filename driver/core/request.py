"""A problem as it is asked for, before any kernel has had its say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

from .buffer import Buffer
from .errors import UnsupportedError
from .problem import Cost, Number, Problem, Traits

RESULT_COLUMNS = (
    *("id", "op", "kernel", "device", "verdict", "reason"),
    *("error_over_bound", "rms", "time_us", "workspace_bytes", "repro", "calls"),
)
"""What our own CSV has beside a problem's fields. It is valid input too."""


@dataclass(frozen=True, slots=True)
class Request:
    operator: type[Problem]
    said: Mapping[str, Any]
    """Values of its fields. A user's kernel may settle those that are left out."""
    calls: int = 1
    repro: str = ""
    """For a foreign problem."""


@dataclass(frozen=True)
class Foreign(Problem):
    """What another tool can do and we cannot. It is reported, and never run as something else."""

    size_names: ClassVar = ()
    needs: str
    described: tuple[tuple[str, Any], ...]
    """The nearest of our own fields, for the record."""

    @staticmethod
    def request(op: str, needs: str, described: Mapping[str, Any], calls: int = 1, repro: str = "") -> Request:
        values = {"dtype": None, "needs": needs, "described": tuple(described.items())}
        return Request(ForeignGetitem if op == "getitem" else ForeignGemm, values, calls, repro)

    def scalars(self) -> dict[str, Number]:
        return {}

    def buffers(self) -> tuple[Buffer, ...]:
        return ()

    def trial(self, *_: Any) -> NoReturn:
        raise UnsupportedError(self.needs)

    def cost(self) -> Cost:
        return Cost(0, 0)

    @classmethod
    def required_names(cls, traits: Traits) -> tuple[str, ...]:
        return ()

    def record(self) -> dict[str, Any]:
        return {**dict(self.described), "needs": self.needs}

    def flags(self) -> list[str]:
        return sorted(f"{name}={value}" for name, value in self.record().items())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def form_text(self) -> str:
        return f"{self.op} {dict(self.described).get('dtype', '')}"

    def shape_text(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.described if name in ("m", "n", "k", "dy", "dx"))


class ForeignGemm(Foreign):
    op = "gemm"


class ForeignGetitem(Foreign):
    op = "getitem"
