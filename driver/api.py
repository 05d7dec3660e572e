"""The Python interface. Kernels run in processes of their own, so it is safe in a notebook or an unguarded script."""

import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .core.case import Options
from .core.errors import InputError, UnavailableError, did_you_mean
from .core.fields import Field
from .core.operator import Operator
from .core.parsing import parse_data_sets, parse_dtype, parse_seconds, parse_size
from .core.result import Result, Verdict
from .engine.plan.selection import Choice, kernel_file
from .engine.plan.targets import find_targets
from .engine.pool.runner import Runner
from .engine.search.check import Checker
from .engine.sweep import Sweep
from .ops import OPERATORS
from .output.records import record
from .output.table import TableWriter
from .output.writer import Context
from .plugins import shipping
from .subjects.kernel.binding import kernel_for

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Report:
    """What `verify` and `check` return. It is true if all passed, and prints as the command line would."""

    def __init__(self, results: Sequence[Result]) -> None:
        if error := next((result for result in results if result.verdict is Verdict.ERROR), None):
            raise (InputError if error.exit == InputError.exit else UnavailableError)(error.reason)
        self._results = results
        self._worst = min(results, key=lambda result: result.exit or 99)

    @property
    def passed(self) -> bool:
        return all(result.verdict is Verdict.PASS for result in self._results)

    @property
    def verdict(self) -> str:
        """pass, wrong, fault, race, hang, unsupported or unverified."""
        return self._worst.verdict.value

    @property
    def reason(self) -> str:
        return self._worst.reason

    @property
    def repro(self) -> str:
        """A command that repeats it."""
        return self._worst.repro

    @property
    def time_us(self) -> float | None:
        """The median, if timing was asked for and the kernel is right."""
        return self._worst.timing.median_us if self._worst.timing else None

    @property
    def records(self) -> list[dict[str, Any]]:
        """As in a JSON Lines file: one from `verify`, and one for each type from `check`."""
        return [record(result) for result in self._results]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        writer = TableWriter(text := io.StringIO(), Context())
        for result in self._results:
            writer.add([result])
        return text.getvalue().rstrip()

    __repr__ = __str__


def verify(
    op: str | type[Operator],
    /,
    *,
    kernel: StrPath | None = None,
    solution: str | None = None,
    header: str = "",
    include: Sequence[StrPath] = (),
    device: str = "auto",
    wave: int | None = None,
    arch: str | None = None,
    data: str | Sequence[str] = (),
    seed: int = 0,
    strict: bool = False,
    sanitize: bool = False,
    time: bool = False,
    timeout: float | None = None,
    **fields: Any,
) -> Report:
    """Run one kernel on one problem, as in verify("gemm", kernel="mine.hip", m=17, dtype="f16").

    `fields` describe the problem. The other arguments are the flags of the same names, with `include` for -I.
    A wrong kernel gives a report. Bad input, or no device, raises hipdriver.Error.
    """
    name = op if isinstance(op, str) else getattr(op, "op", str(op))
    if (operator := OPERATORS.get(name)) is None:
        raise InputError(f"there is no operator {name!r}.{did_you_mean(name, OPERATORS)}")
    if solution == "all" or (kernel is not None and (solution or Path(_path(kernel)).is_dir())):
        raise InputError("verify runs one kernel: name one file, or one solution")
    declared = operator.declared_fields
    if unknown := next((key for key in fields if key not in declared), None):
        raise InputError(f"{name} has no field '{unknown}'.{did_you_mean(unknown, declared)}")
    said = {
        key: _parsed(key, _spelled(key, value, declared[key]), declared[key].parse)
        for key, value in fields.items()
        if value is not None
    }
    sets = parse_data_sets([data] if isinstance(data, str) else data, operator.data_sets)
    options = _options(seed, timeout, data=sets, strict=strict, sanitize=sanitize, time=time)
    choice = Choice(
        [_path(kernel)] if kernel else [], [solution] if solution else [], [header] * bool(header), _folders(include)
    )
    with _fresh_runner(jobs=1) as runner:
        targets = find_targets(runner, "cpu" if sanitize and device == "auto" else device, wave, arch)
        cases, _ = choice.selection(operator, targets).cases(said, options)
        (results,) = Sweep(runner).run([cases])
        return Report(results)


def check(
    kernel: StrPath,
    /,
    *,
    header: str = "",
    include: Sequence[StrPath] = (),
    device: str = "auto",
    wave: int | None = None,
    arch: str | None = None,
    dtype: Any = None,
    seed: int = 0,
    strict: bool = False,
    thorough: float = 0,
    timeout: float | None = None,
) -> Report:
    """Try to break a kernel, FILE or FILE:NAME, with its operator's whole battery: `hipdriver check` as a function."""
    file = kernel_file(_path(kernel), [header] * bool(header), _folders(include))
    said = {} if dtype is None else {"dtype": parse_dtype(_type_name(dtype))}
    options = _options(seed, timeout, strict=strict)
    thorough = thorough and _parsed("thorough", thorough, parse_seconds)
    with _fresh_runner() as runner:
        return Report(
            list(Checker(runner, find_targets(runner, device, wave, arch), options, thorough).check(file, said))
        )


def assert_passes(report: Report) -> None:
    """For pytest: fails with the whole report unless every case passed. A case that could not run fails too."""
    __tracebackhide__ = True
    if not report.passed:
        raise AssertionError(f"the verdict is {report.verdict}\n{report}")


def _fresh_runner(jobs: int | None = None) -> Runner:
    """Files and operators may have been edited since the last call."""
    kernel_for.cache_clear()
    shipping.forget()
    return Runner(jobs=jobs)


def _folders(include: Sequence[StrPath] | StrPath) -> list[Path]:
    return [Path(include)] if isinstance(include, str | os.PathLike) else [*map(Path, include)]


def _type_name(dtype: Any) -> str:
    """From our own name for it, NumPy's type or PyTorch's."""
    return (np.dtype(dtype).name if isinstance(dtype, type) else str(dtype)).removeprefix("torch.")


def _spelled(name: str, value: Any, field: Field) -> str:
    if name.endswith("dtype"):
        return _type_name(value)
    if isinstance(value, tuple | list):
        return field.show(value)
    return str(int(value) if isinstance(value, bool) else value)


def _parsed(name: str, value: Any, parse: Callable[[str], T]) -> T:
    try:
        return parse(str(value))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _options(seed: int, timeout: float | None, **others: Any) -> Options:
    seconds = None if timeout is None else _parsed("timeout", timeout, parse_seconds)
    return Options(seed=_parsed("seed", seed, parse_size), timeout=seconds, **others)


def _path(kernel: StrPath) -> str:
    if not isinstance(kernel, str | os.PathLike):
        raise InputError(f"the kernel must be one file's path, not a {type(kernel).__name__}")
    return os.fspath(kernel)
