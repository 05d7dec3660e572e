"""The lines that scripts written for MIOpenDriver look for."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from ..core.result import Result, Verdict
from .writer import Context, Writer


class MiopenWriter(Writer):
    def __init__(self, stream: TextIO, context: Context) -> None:
        super().__init__(stream, context)
        self.say(f"MIOpenDriver {context.command}")

    def add(self, results: Sequence[Result]) -> None:
        for result in results:
            self.say(*self._lines(result))

    def _lines(self, result: Result) -> Iterator[str]:
        problem, error = result.case.problem, result.rms or 0.0
        direction = getattr(problem, "direction", problem.directions[0]).capitalize()
        name = f"{direction} {'GEMM' if problem.op == 'gemm' else problem.op.capitalize()}"
        if result.timing:
            timed = "Gemm" if problem.op == "gemm" else name
            if self.context.wall:
                yield f"Wall-clock Time {timed} Elapsed: {result.timing.wall_us / 1000:f} ms"
            yield f"GPU Kernel Time {timed} Elapsed: {result.timing.median_us / 1000:f} ms"
        if result.verdict is Verdict.PASS and problem.op == "getitem":
            yield f"{name} Verifies OK on CPU reference ({min(result.error_over_bound or 0, 0.999999):g} < 1)"
            yield f"{name} Verifies OK on CPU and GPU"
        elif result.verdict is Verdict.PASS:
            yield f"{name} Verifies on CPU and GPU (err={error:f})"
        elif result.verdict is Verdict.WRONG:
            yield f"{name} FAILED: {f'{result.error_over_bound:g} > 1' if problem.op == 'getitem' else f'{error:g}'}"
        elif result.exit:
            yield f"Run{direction}GPU() FAILED, rc = {result.exit:#x}"
        if result.reason:
            yield f"{result.verdict}: {result.reason}"
