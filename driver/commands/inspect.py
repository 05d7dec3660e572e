"""hipdriver inspect."""

import json
from dataclasses import asdict
from typing import Any

import click

from ..core.errors import Exit, UnavailableError
from ..core.fields import parse_dtype
from ..core.target import gpu_target
from ..core.text import printable
from ..engine.inspection import Inspected, cases_of, inspect, require_arch
from ..engine.runner import Runner
from ..output.records import SCHEMA
from .options import Parsed, named_kernels, option, source_options
from .progress import Progress
from .reporting import warn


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
    flags["solution"] = flags["solution"] or (() if flags["files"] else ("all",))
    target, said = flags["arch"], {"dtype": flags["dtype"]} if flags["dtype"] else {}
    every = [case for file in named_kernels(flags) for case in cases_of(file, target, said)]
    cases = [case for case in every if case.plan]
    if not cases:
        why = f"{every[0].kernel_name}: {every[0].refusal}" if every else "no kernel has that type"
        raise UnavailableError(f"there is nothing to inspect for {target.arch}; {why}")
    with Runner() as runner, Progress() as progress:
        progress.task(f"compiling for {target.arch}")
        require_arch(runner, target)
        found = list(inspect(runner, cases, assembly=flags["assembly"]))
    for line in map(json.dumps, map(_record, found)) if flags["format"] == "jsonl" else _table(found):
        click.echo(printable(line))
    if flags["assembly"] and any(each.resources.assembly is None for each in found):
        warn(f"no disassembler was found: {'ROCm has comgr' if target.backend == 'hip' else 'CUDA has nvdisasm'}")
    return Exit.OK


def _record(each: Inspected) -> dict[str, Any]:
    case, problem = each.case, each.case.problem
    names = {"schema": SCHEMA, "op": problem.op, "kernel": case.kernel_name, "entry": each.entry}
    names |= {"dtype": problem.dtype.name, "out_dtype": problem.output_type.name, "arch": case.target.arch}
    return names | asdict(each.resources) | {"dynamic_shared_bytes": each.dynamic_shared}


def _table(found: list[Inspected]) -> list[str]:
    from tabulate import tabulate

    once = {(each.case.kernel_name, each.case.problem.dtype, each.entry): each for each in found}.values()
    rows = [
        [
            each.case.kernel_name,
            each.case.problem.form_text().split()[1],
            each.resources.registers,
            each.resources.spills,
            each.resources.shared_bytes + each.dynamic_shared,
            each.resources.scratch_bytes,
            each.resources.wave,
            each.entry,
        ]
        for each in once
    ]
    headers = ["kernel", "type", "registers", "spills", "shared", "scratch", "wave", "instance"]
    listings = [f"\n// {each.entry}\n{each.resources.assembly}" for each in once if each.resources.assembly]
    return [tabulate(rows, headers), *listings]
