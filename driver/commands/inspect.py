"""hipdriver inspect."""

import json
from dataclasses import asdict
from typing import Any

import click

from ..core.case import Case
from ..core.errors import Exit, UnavailableError
from ..core.kernel_file import KernelFile
from ..core.parsing import parse_dtype
from ..core.target import Target, gpu_target
from ..core.text import printable
from ..engine.inspection import Inspected, cases_of, inspect, require_arch
from ..engine.pool.runner import Runner
from ..output.records import SCHEMA
from ..refs.dtypes import DType
from ..subjects.finding import open_subject, operator_of
from .failures import warn
from .kernels import named_kernels
from .options import Parsed, option, source_options
from .progress import Progress


@click.command(
    "inspect",
    params=[
        click.Argument(["files"], nargs=-1, metavar="[FILE[:NAME]]..."),
        option("--arch", "Such as gfx942 or sm_90.", required=True, type=Parsed("arch", gpu_target)),
        option("--solution", "A built-in kernel: a name, or all. Repeatable.", multiple=True, metavar="NAME"),
        option("--dtype", "Only this one of the kernel's types.", type=Parsed("type", parse_dtype)),
        option("--assembly --asm", "Show the instructions too, if a disassembler is at hand.", is_flag=True),
        *source_options(),
        option("--format", "Of standard output.", type=click.Choice(["table", "jsonl"]), default="table"),
    ],
)
def command(**flags: Any) -> Exit:
    """Compile for a GPU that need not be here, and show what each kernel needs of it. With no FILE: the built-in ones.

    \b
    Examples:
      hipdriver inspect mine.hip --arch gfx942
      hipdriver inspect --solution gemm_mfma --dtype f16 --arch gfx90a --assembly
    """
    if not flags["files"] and not flags["solution"]:
        flags["solution"] = ("all",)
    files = list(named_kernels(flags))
    with Runner() as runner, Progress() as progress:
        progress.task(f"compiling for {flags['arch'].arch}")
        target = require_arch(runner, flags["arch"])
        cases = _cases(files, target, flags["dtype"])
        found = list(inspect(runner, cases, assembly=flags["assembly"]))

    lines = [json.dumps(_record(each)) for each in found] if flags["format"] == "jsonl" else _table(found)
    for line in lines:
        click.echo(printable(line))
    if flags["assembly"] and any(each.resources.assembly is None for each in found):
        warn(f"no disassembler was found: {'ROCm has comgr' if target.backend == 'hip' else 'CUDA has nvdisasm'}")
    return Exit.OK


def _cases(files: list[KernelFile], target: Target, dtype: DType | None) -> list[Case]:
    """Returns the cases that can be compiled for the target, and names each user's file that has none."""
    given = {"dtype": dtype} if dtype else {}
    cases: list[Case] = []
    left_out: dict[KernelFile, str] = {}
    for file in files:
        own = cases_of(open_subject(file, operator_of(file), target), given)
        applicable = [case for case in own if case.plan and case.plan.has_kernels]
        cases += applicable
        if not own:
            left_out[file] = f"{file} does not have that type"
        elif not applicable:
            left_out[file] = f"{own[0].subject.name}: {own[0].refusal or 'it has no kernel of its own'}"
    if not cases:
        raise UnavailableError(f"there is nothing to inspect for {target.arch}; {next(iter(left_out.values()))}")
    for file, reason in left_out.items():
        if not file.builtin:
            warn(f"not inspected: {reason}")
    return cases


def _record(inspected: Inspected) -> dict[str, Any]:
    case = inspected.case
    return {
        "schema": SCHEMA,
        "op": case.problem.op,
        "kernel": case.subject.name,
        "entry": inspected.entry,
        "dtype": case.problem.dtype.name if inspected.is_for_case else None,
        "out_dtype": case.problem.output_type.name if inspected.is_for_case else None,
        "arch": case.target.arch,
        **asdict(inspected.resources),
        "dynamic_shared_bytes": inspected.dynamic_shared,
    }


def _table(found: list[Inspected]) -> list[str]:
    """Returns the table, with one row for each instance, and then any assembly listings."""
    from tabulate import tabulate

    instances = {(each.case.subject.name, each.case.problem.dtype, each.entry): each for each in found}.values()
    rows = [
        [
            each.case.subject.name,
            each.case.problem.form_text().split()[1] if each.is_for_case else "",
            each.resources.registers,
            each.resources.spills,
            each.resources.shared_bytes + each.dynamic_shared,
            each.resources.scratch_bytes,
            each.resources.wave,
            each.entry,
        ]
        for each in instances
    ]
    headers = ["kernel", "type", "registers", "spills", "shared", "scratch", "wave", "instance"]
    listings = [f"\n// {each.entry}\n{each.resources.assembly}" for each in instances if each.resources.assembly]
    return [tabulate(rows, headers), *listings]
