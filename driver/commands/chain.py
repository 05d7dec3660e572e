"""hipdriver chain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..core.errors import Exit, InputError
from ..core.not_run import Kind, NotRun
from ..core.parsing import parse_dtype, parse_shape
from ..core.result import Result
from ..engine.chain import plan_chain, run_chain
from ..engine.plan.chain_inputs import FILLS, ChainInput
from ..engine.pool import verdict
from ..ops import OPERATORS
from ..output.writer import Context
from ..refs.dtypes import F32
from .options import Parsed, common_options, option, run_options
from .reporting import Reporter, reporting
from .running import one_device


@click.command(
    "chain",
    params=[
        click.Argument(["steps"], nargs=-1, required=True, metavar="STEP..."),
        option("--shape", "Of a tensor to make. Repeatable.", multiple=True, type=Parsed("AxB", parse_shape)),
        option("--fill", "What to fill it with. [default: random]", type=click.Choice(FILLS)),
        option("--input", "A .npy file to start from instead. Repeatable.", multiple=True, type=Path, metavar="FILE"),
        option("--dtype", "Element type. [default: f32, or the file's]", type=Parsed("type", parse_dtype)),
        option("--print", "Show the result.", is_flag=True),
        *common_options(leave_out=("header", "include_dirs", "data", "strict")),
    ],
)
def command(**flags: Any) -> Exit:
    """Run operators in a row on one tensor, and verify each step on the input that it really got.

    The steps are neg, abs, relu, permute:AXES, contiguous, softmax (on the last axis) and those of plugins. One with
    several inputs takes the further tensors in turn: first the files, then the shapes.

    \b
    Examples:
      hipdriver chain --shape 4x6 --fill iota --print neg permute:1,0 contiguous
      hipdriver --plugin rmsnorm.py chain --input x.npy --input weight.npy rmsnorm softmax:log
    """
    with reporting(flags, Context(OPERATORS.record_keys, many=True)) as reporter:
        sources = _sources(flags)
        options = run_options(flags, ())
        with one_device(reporter, options, jobs=1) as (runner, targets):
            steps = plan_chain(flags["steps"], sources, targets[0], options)
            if flags["dry_run"]:
                results = iter([verdict.without_running(step.case) for step in steps])
            else:
                results = run_chain(runner, steps, show=flags["print"])
            _report(results, flags["steps"], reporter)
    return reporter.exit


def _report(results: Iterable[Result], steps: Sequence[str], reporter: Reporter) -> None:
    """Reports each step's result, and the steps that were left out because another could not run."""
    left_out = dict(enumerate(steps, 1))
    stopped_at = None
    for result in results:
        reporter.add([replace(result, command=reporter.command)])
        del left_out[result.case.step]
        if not result.verdict.blames_kernel and result.exit:
            stopped_at = result.case.step
    if stopped_at:
        for position, text in left_out.items():
            reporter.add_not_run(
                NotRun.skipped(Kind.INPUT, f"step {position}, {text}", f"step {stopped_at} could not run")
            )


def _sources(flags: Mapping[str, Any]) -> list[ChainInput]:
    if flags["fill"] and not flags["shape"]:
        raise InputError("--fill needs a --shape to fill")
    sources = [ChainInput.from_file(path, flags["dtype"]) for path in flags["input"]]
    dtype = flags["dtype"] or (sources[0].dtype if sources else F32)
    sources += [ChainInput(shape, dtype, flags["fill"] or FILLS[0]) for shape in flags["shape"]]
    if not sources:
        raise InputError("a chain needs a tensor to start from: give --shape, as in 4x6, or --input FILE.npy")
    return sources
