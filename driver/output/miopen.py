"""The lines that scripts written for MIOpenDriver look for."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from ..core.errors import Exit
from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
from ..core.result import Result
from .tally import not_run_line
from .writer import Context, Writer, not_checked_lines

_LARGEST_SHOWN_BELOW_ONE = 0.999999
"""With six digits, anything larger would print as "1 < 1"."""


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
        direction = getattr(problem, "direction", problem.directions[0]).capitalize()
        name = f"{direction} GEMM" if problem.op == "gemm" else f"{direction} {problem.op.capitalize()}"
        if result.timing:
            timed = "Gemm" if problem.op == "gemm" else name
            if self.context.wall:
                yield f"Wall-clock Time {timed} Elapsed: {result.timing.wall_us / 1000:f} ms"
            yield f"GPU Kernel Time {timed} Elapsed: {result.timing.median_us / 1000:f} ms"
        if result.verdict in (Verdict.PASS, Verdict.WRONG):
            yield from _getitem_verdict(name, result) if problem.op == "getitem" else _verdict(name, result)
        elif result.exit:
            yield _could_not_run(direction, result.exit)
        if result.reason:
            yield f"{result.verdict}: {result.reason}"
        yield from not_checked_lines(result)


def _verdict(name: str, result: Result) -> Iterator[str]:
    error = result.rms or 0.0
    if result.verdict is Verdict.PASS:
        yield f"{name} Verifies on CPU and GPU (err={error:f})"
    else:
        yield f"{name} FAILED: {error:g}"


def _getitem_verdict(name: str, result: Result) -> Iterator[str]:
    """MIOpenDriver's getitem prints its error beside the tolerance."""
    error = result.error_over_bound or 0
    if result.verdict is Verdict.PASS:
        yield f"{name} Verifies OK on CPU reference ({min(error, _LARGEST_SHOWN_BELOW_ONE):g} < 1)"
        yield f"{name} Verifies OK on CPU and GPU"
    else:
        yield f"{name} FAILED: {error:g} > 1"


def _could_not_run(direction: str, code: Exit) -> str:
    return f"Run{direction}GPU() FAILED, rc = {code:#x}"
