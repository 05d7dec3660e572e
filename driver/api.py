"""The Python interface. Kernels run in processes of their own, so it is safe in a notebook or an unguarded script."""

import io
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .core.definition import define_variant
from .core.errors import Exit, InputError, UnavailableError, did_you_mean
from .core.fields import Field
from .core.forms import whole_operator
from .core.kernel_file import KernelFile
from .core.observation import Verdict
from .core.operator import Operator
from .core.options import Options
from .core.parsing import parse_data_sets, parse_dtype, parse_seconds, parse_size
from .core.request import Request
from .core.result import Result
from .engine.plan.naming import NamedSubjects
from .engine.plan.planner import Planner
from .engine.plan.targets import DeviceChoice
from .engine.pool.runner import Runner
from .engine.search.check import Checker
from .engine.sweep import Sweep
from .ops import OPERATORS
from .output.records import record
from .output.table import TableWriter
from .output.writer import Context
from .source.python import given_function
from .subjects.finding import open_subject, operator_of, parse_kernel_name

T = TypeVar("T")
StrPath = str | os.PathLike[str]
Kernel = StrPath | Callable[..., Any]


class Report:
    """What `verify` and `check` return. It is true if all passed, and prints as the command line would."""

    def __init__(self, results: Sequence[Result]) -> None:
        for result in results:
            if result.verdict is Verdict.ERROR:
                error_type = InputError if result.exit is Exit.BAD_INPUT else UnavailableError
                raise error_type(result.reason)
        self._results = results
        exit_code = Exit.combine(result.exit for result in results)
        self._worst = next(result for result in results if result.exit is exit_code)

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
        """A command that repeats the result."""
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
        text = io.StringIO()
        writer = TableWriter(text, Context())
        for result in self._results:
            writer.add([result])
        return text.getvalue().rstrip()

    __repr__ = __str__


def verify(
    op: str | type[Operator],
    /,
    *,
    kernel: Kernel | None = None,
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
    # Never add a keyword here: it would capture a released plugin's field of that name.
    arguments = {name: value for name, value in locals().items() if value != verify.__kwdefaults__.get(name, value)}  # type: ignore[union-attr]
    operator = _operator(op)
    if solution == "all" or (kernel is not None and (solution or _is_folder(kernel))):
        raise InputError("verify runs one kernel: name one file, or one solution")
    request = Request(operator, _field_values(operator, fields))
    data_sets = parse_data_sets([data] if isinstance(data, str) else data, operator.data_sets)
    options = _options(seed, timeout, data=data_sets, strict=strict, sanitize=sanitize, time=time)
    lines = [header] if header else []
    named = NamedSubjects(
        kernels=[_kernel_file(kernel, lines, include)] if kernel else [],
        solutions=[solution] if solution else [],
        header=lines,
        include_dirs=_folders(include),
    )
    with Runner(jobs=1) as runner:
        planner = Planner(runner, DeviceChoice(device, wave, arch), named, options)
        DeviceChoice(device).require_one(planner.devices)
        (results,) = Sweep(runner).run([planner.plan(request).cases])
    is_named = OPERATORS.get(operator.op) is operator
    if callable(kernel) or not is_named:  # No command line can name this function or this class.
        call = _call_text("verify", repr(operator.op) if is_named else operator.__name__, arguments | fields)
        results = [replace(result, command=call) for result in results]
    return Report(results)


def check(
    kernel: Kernel,
    /,
    *,
    op: str | None = None,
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
    """Try to break a kernel with its operator's whole battery: `hipdriver check` as a function.

    The kernel is FILE, FILE:NAME, or a Python function that takes PyTorch tensors.
    """
    arguments = {name: value for name, value in locals().items() if value != check.__kwdefaults__.get(name, value)}  # type: ignore[union-attr]
    lines = [line for line in (op and f"op: {op}", header) if line]
    file = _kernel_file(kernel, lines, include)
    given = {} if dtype is None else {"dtype": parse_dtype(_type_name(dtype))}
    options = _options(seed, timeout, strict=strict)
    seconds = _parsed("thorough", thorough, parse_seconds) if thorough else 0
    with Runner() as runner:
        targets = DeviceChoice(device, wave, arch).find_one(runner)
        subject = open_subject(file, operator_of(file), targets[0])
        results = list(Checker(runner, targets, options, seconds).check(subject, given))
    if callable(kernel):
        results = [replace(result, command=_call_text("check", _as_written(kernel), arguments)) for result in results]
    return Report(results)


def assert_passes(report: Report) -> None:
    """For pytest: fails with the whole report unless every case passed. A case that could not run fails too."""
    __tracebackhide__ = True
    if not report.passed:
        raise AssertionError(f"the verdict is {report.verdict}\n{report}")


def _operator(op: str | type[Operator]) -> type[Operator]:
    """Returns the very class that is given, even one that only inherits its name, or else the class of that name."""
    if isinstance(op, type) and issubclass(op, Operator):
        if not op.op:
            raise InputError(f"{op.__name__} has no name. Give it one, as in class {op.__name__}(..., name='mine')")
        if whole_operator(op) is not op:
            raise InputError(
                f"{op.__name__} is one form of {op.op}. Give the operator, and choose a form by its fields"
            )
        if "op" not in vars(op):
            define_variant(op, Operator)
        return op
    if (operator := OPERATORS.get(str(op))) is None:
        raise InputError(f"there is no operator {str(op)!r}.{did_you_mean(str(op), OPERATORS)}")
    return operator


def _field_values(operator: type[Operator], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values as the command line's parsers would read them, so that both check them alike."""
    declared = operator.declared_fields
    values = {}
    for name, value in fields.items():
        if name not in declared:
            raise InputError(f"{operator.op} has no field '{name}'.{did_you_mean(name, declared)}")
        if value is not None:
            values[name] = _parsed(name, _as_text(name, value, declared[name]), declared[name].parse)
    return values


def _as_text(name: str, value: Any, field: Field) -> str:
    if name.endswith("dtype"):
        return _type_name(value)
    if isinstance(value, tuple | list):
        return field.show(value)
    return str(int(value) if isinstance(value, bool) else value)


def _call_text(function: str, first: str, keywords: Mapping[str, Any]) -> str:
    """Returns the Python call of one of our functions, with this first argument and these keywords."""
    words = [first]
    for name, value in keywords.items():
        if name.endswith("dtype") and value is not None:
            value = _type_name(value)
        words.append(f"{name}={_as_written(value)}")
    return f"hipdriver.{function}({', '.join(words)})"


def _as_written(value: Any) -> str:
    if callable(value):
        return getattr(value, "__name__", "...")
    return repr(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _type_name(dtype: Any) -> str:
    """Returns the name of a type that is given by our own name for it, as NumPy's type, or as PyTorch's."""
    return (np.dtype(dtype).name if isinstance(dtype, type) else str(dtype)).removeprefix("torch.")


def _parsed(name: str, value: Any, parse: Callable[[str], T]) -> T:
    try:
        return parse(str(value))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _options(seed: int, timeout: float | None, **others: Any) -> Options:
    seconds = None if timeout is None else _parsed("timeout", timeout, parse_seconds)
    return Options(seed=_parsed("seed", seed, parse_size), timeout=seconds, **others)


def _folders(include: Sequence[StrPath] | StrPath) -> list[Path]:
    return [Path(include)] if isinstance(include, str | os.PathLike) else [Path(folder) for folder in include]


def _is_folder(kernel: Kernel) -> bool:
    return isinstance(kernel, str | os.PathLike) and os.path.isdir(kernel)


def _kernel_file(kernel: Kernel, header: Sequence[str], include: Sequence[StrPath]) -> KernelFile:
    if isinstance(kernel, str | os.PathLike):
        return parse_kernel_name(os.fspath(kernel), header, _folders(include))
    if not callable(kernel):
        raise InputError(f"the kernel must be one file's path or a function, not a {type(kernel).__name__}")
    function = given_function(kernel)
    return KernelFile(Path(function.path), function.name, tuple(header), function=function)
