"""The lines that scripts written for MIOpenDriver look for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from ..core.errors import Exit
from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
from ..core.operator import Operator
from ..core.result import Result
from .tally import not_run_line
from .writer import Context, Writer, not_checked_lines

_LARGEST_SHOWN_BELOW_ONE = 0.999999
"""With six digits, anything larger would print as "1 < 1"."""

_BY_RMS = "{name} Verifies on CPU and GPU (err={rms:f})", "{name} FAILED: {rms:g}"
_BY_TOLERANCE = "{name} Verifies OK on CPU reference ({error:g} < 1)", "{name} FAILED: {error:g} > 1"
_LEAST_AND_MEAN = "Min Time", "Avg Time"


class _Wording(NamedTuple):
    """How MIOpenDriver speaks of an operator, which is otherwise for each. {way} stands for Forward or Backward."""

    name: str
    verdicts: tuple[str, str] = _BY_RMS
    """The lines of a pass and of a failure."""
    timed_as: str = "{name}"
    after_time: str = ""
    times: tuple[str, ...] = ("Time",)
    """Each has a line, and all show our median."""


def _conv(name: str, timed_as: str) -> _Wording:
    return _Wording(name, _BY_TOLERANCE, timed_as, " (average)")


def _bnorm(name: str, failing_name: str) -> _Wording:
    verdicts = "{name} Verifies on CPU and GPU.", failing_name + " batch norm verification FAILED: {rms:g}"
    return _Wording(name, verdicts, "{way} Batch Normalization", times=_LEAST_AND_MEAN)


_WORDINGS = {
    "gemm": _Wording("{way} GEMM", timed_as="Gemm"),
    "getitem": _Wording("{way} Getitem", (_BY_TOLERANCE[0] + "\n{name} Verifies OK on CPU and GPU", _BY_TOLERANCE[1])),
    "conv forward": _conv("Forward Convolution", "Forward Conv."),
    "conv backward-data": _conv("Backward Convolution Data", "Backward Data Conv."),
    "conv backward-weights": _conv("Backward Convolution Weights", "Backward Weights Conv."),
    "bnorm forward": _bnorm("Forward Batch Norm", "Forward"),
    "bnorm backward": _bnorm("Backwards Prop Batch Norm", "Backwards prop"),
    "pool": _Wording("{way} Pooling", (_BY_RMS[0], "{name} verification FAILED: {rms:g}")),
    "activ": _Wording("{way} Activation", times=_LEAST_AND_MEAN),
    "reduce": _Wording("ReduceTensor()", (_BY_RMS[0], "{name} FAILED with error = {rms:g}"), "Reduction"),
    "layernorm": _Wording("{way} LayerNorm", _BY_TOLERANCE),
    "rmsnorm": _Wording("{way} T5LayerNorm", _BY_TOLERANCE),
    "groupnorm": _Wording("{way} GroupNorm"),
    "rope": _Wording("{way} RoPE", _BY_TOLERANCE),
}
"""By operator, or by operator and direction. Any other operator is spoken of as softmax is."""


class MiopenWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self.say(f"MIOpenDriver {context.command}")

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self.say(*self._lines(result))

    def add_not_run(self, item: NotRun) -> None:
        if item.kind is Kind.PROBLEM:
            self.say(_could_not_run("Forward", item.exit), f"{item.verdict}: {item.reason}")
        else:
            self.say(not_run_line(item))

    def _lines(self, result: Result) -> Iterator[str]:
        problem = result.case.problem
        direction = str(getattr(problem, "direction", problem.directions[0]))
        way = direction.partition("-")[0].capitalize()
        wording = _wording(problem, direction)
        name = wording.name.format(way=way)
        if result.timing:
            timed = wording.timed_as.format(name=name, way=way)
            if self.context.wall:
                yield f"Wall-clock Time {timed} Elapsed: {result.timing.wall_us / 1000:f} ms"
            for time in wording.times:
                yield f"GPU Kernel {time} {timed} Elapsed: {result.timing.median_us / 1000:f} ms{wording.after_time}"
        if result.verdict in (Verdict.PASS, Verdict.WRONG):
            yield from _verdict(wording, name, result).split("\n")
        elif result.exit:
            yield _could_not_run(way, result.exit)
        if result.reason:
            yield f"{result.verdict}: {result.reason}"
        yield from not_checked_lines(result)


def _wording(problem: Operator, direction: str) -> _Wording:
    usual = _Wording(f"{{way}} {problem.op.capitalize()}")
    if problem.is_user_defined:
        return usual
    return _WORDINGS.get(f"{problem.op} {direction}") or _WORDINGS.get(problem.op, usual)


def _verdict(wording: _Wording, name: str, result: Result) -> str:
    passed, failed = wording.verdicts
    rms = result.rms or 0.0
    error = result.error_over_bound or 0
    if result.verdict is Verdict.PASS:
        return passed.format(name=name, rms=rms, error=min(error, _LARGEST_SHOWN_BELOW_ONE))
    return failed.format(name=name, rms=rms, error=error)


def _could_not_run(way: str, code: Exit) -> str:
    return f"Run{way}GPU() FAILED, rc = {code:#x}"
