"""gemm, transpose, softmax and getitem: one command for each operator, made from its fields."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click

from ..core.case import Case, KernelFile, Options
from ..core.errors import Exit, InputError, UnavailableError
from ..core.fields import fields_of, parse_dtype
from ..core.problem import Problem
from ..core.result import Result, Verdict
from ..engine import selection
from ..engine.diagnosis import Diagnosis
from ..engine.selection import Selection
from ..ops import OPERATORS
from ..output.launches import describe_launches, describe_refusals
from ..output.writer import Context
from ..sweeps.ranges import Grid, Values, parse_values
from .options import POSITIVE, SIZE, Parsed, common_options, option, run_options
from .reporting import Reporter, reporting

_ON_OFF = click.Choice([0, 1])


def make_command(name: str, op: str, suffix: str | None) -> click.Command:
    """`suffix` is MIOpenDriver's way to give the type, as in gemmfp16."""
    operator = OPERATORS[op]
    parameters: list[click.Parameter] = []
    for member, field in fields_of(operator).items():
        flags, default = " ".join([*field.flags, f"field_{member}"]), getattr(operator, member)
        if field.is_switch:
            parameters.append(option(flags, field.help, is_flag=True))
        else:
            help = field.help + ("" if default in (None, ()) else f" [default: {field.show(default)}]")
            parse = partial(parse_values, field=field, operator=operator)
            parameters.append(option(flags, help, type=Parsed(field.metavar, parse), metavar=field.metavar))
    parameters += [
        option("--kernel", "Your own kernel, or a folder of them. Repeatable.", multiple=True, metavar="FILE[:NAME]"),
        option("--solution", "Built-in kernels: best (the default without --kernel), all, or a name.", metavar="NAME"),
        option("--explain", "Say why each kernel that does not apply was refused.", is_flag=True),
        option("--verbose", "Log each launch, with its arguments.", is_flag=True),
        option("--random", "Draw this many problems; what you gave stays fixed.", type=POSITIVE),
        option(
            "--shard", "Run only every Nth problem, starting with the Ith.", type=Parsed("i/n", _shard), default=(1, 1)
        ),
        option("--sanitize", "Look for races and stray accesses (cpu only; slower, and not timed).", is_flag=True),
        option("-V --verify", "[default: 1]", type=_ON_OFF, default=1),
        option("-t --time", "[default: 1]", type=_ON_OFF, default=1),
        option("-i --iter", "Timing samples. [default: until they settle]", type=POSITIVE),
        option("--warm", "Time with the L2 cache warm.", is_flag=True),
        option("-w --wall", "Also show wall time, if not 0.", type=SIZE, default=0),
        option("-F --forw", "1 forward, 2 backward, 0 both.", type=SIZE),
        *common_options(),
    ]
    examples = "".join(f"\n  hipdriver {example}" for example in operator.examples)
    sizes = "A SIZE may be a list or a range (64,100 or 1:99:7 or 64:4096:x2), or another size's name."
    help = f"{operator.summary}\n\n\b\nExamples:{examples}\n\n{sizes} Data sets: {', '.join(operator.data_sets)}."
    return click.Command(name, params=parameters, help=help, callback=lambda **flags: _run(operator, suffix, flags))


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"{text!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])


def _run(operator: type[Problem], suffix: str | None, flags: Mapping[str, Any]) -> Exit:
    grid = Grid(operator, _given(operator, suffix, flags))
    is_timed = bool(flags["time"]) and not flags["sanitize"]
    settings = {"verify": bool(flags["verify"]), "time": is_timed, "iterations": flags["iter"]}
    options = run_options(flags, operator.data_sets, sanitize=flags["sanitize"], warm=flags["warm"], **settings)
    named, optional, builtin = _kernels(operator, flags)
    if flags["sanitize"]:
        if flags["device"].lower() not in ("auto", "cpu"):
            raise InputError("--sanitize needs --device cpu")
        flags = {**flags, "device": "cpu"}
    total = grid.size * (flags["random"] or 1)
    context = Context(operator.record_keys(), many=total > 1 or flags["dry_run"], wall=bool(flags["wall"]))
    with reporting(flags, context) as reporter:
        chooser = Selection(operator, reporter.targets, named, optional, builtin, flags["explain"])
        first, step = flags["shard"]
        sweep = _Sweep(reporter, flags)
        for done, group in enumerate(itertools.islice(_problems(chooser, grid, flags), first - 1, None, step)):
            for said in group:
                sweep.run(chooser, said, options, done * step / total if total > 1 else None)
    return reporter.exit


def _given(operator: type[Problem], suffix: str | None, flags: Mapping[str, Any]) -> dict[str, Values]:
    given = {
        name: [[True]] if value is True else value for name in fields_of(operator) if (value := flags[f"field_{name}"])
    }
    if suffix and given.setdefault("dtype", [[parse_dtype(suffix)]]) != [[parse_dtype(suffix)]]:
        raise InputError(f"{operator.op}{suffix} already says the type, and --dtype says another")
    if (forw := flags["forw"]) is not None:
        wanted = ["forward"] * (forw == 0 or forw % 2) + ["backward"] * (forw != 1)
        directions = [[name] for name in operator.directions if name in wanted]
        if not directions:
            raise UnavailableError(
                f"there is nothing to do: -F {forw} asks for {wanted[0]}, "
                f"and {operator.op} has only {operator.directions[0]}"
            )
        if len(directions) < len(operator.directions) and given.setdefault("direction", directions) != directions:
            raise InputError(f"-F {forw} and --direction disagree")
    return given


def _kernels(operator: type[Problem], flags: Mapping[str, Any]) -> tuple[list[KernelFile], list[KernelFile], str]:
    named, optional = list[KernelFile](), list[KernelFile]()
    for text in flags["kernel"]:
        if text and Path(text).is_dir():
            found = selection.kernels_in(Path(text), flags["header"], flags["include_dirs"])
            optional += selection.require_kernels(
                [file for file, op in found.items() if op == operator.op], Path(text), f"{operator.op} kernel"
            )
        else:
            named.append(selection.kernel_file(text, flags["header"], flags["include_dirs"]))
    builtin = flags["solution"] or ("" if flags["kernel"] else "best")
    if builtin not in ("", "best", "all"):
        named.append(selection.solution(operator.op, builtin, () if flags["kernel"] else flags["header"]))
        builtin = ""
    elif flags["header"] and not flags["kernel"]:
        raise InputError("--header describes a kernel, so it needs --kernel, or --solution with a name")
    return list(dict.fromkeys(named)), list(dict.fromkeys(optional)), builtin


def _problems(chooser: Selection, grid: Grid, flags: Mapping[str, Any]) -> Iterator[list[dict[str, Any]]]:
    """What was said of each problem; twice over where both directions are to run."""
    for said in grid:
        if flags["random"]:
            yield from ([drawn] for drawn in chooser.random(said, flags["seed"], flags["random"]))
        elif len(chooser.operator.directions) > 1 and "direction" not in said:
            yield [said | {"direction": name} for name in chooser.directions()]
        else:
            yield [said]


class _Sweep:
    """Runs one problem after another, and remembers what need not be found out twice."""

    def __init__(self, reporter: Reporter, flags: Mapping[str, Any]) -> None:
        self.reporter, self.flags = reporter, flags
        self.diagnosed: set[KernelFile | None] = set()
        self.broken: dict[object, Result] = {}

    def run(self, chooser: Selection, said: Mapping[str, Any], options: Options, fraction: float | None) -> None:
        cases, refused = chooser.cases(said, options)
        if self.flags["explain"]:
            self.reporter.note(describe_refusals(refused), with_tables=True)
        results = [self._result(case, fraction) for case in cases]
        # Fastest first. Those without a time keep their order, with failures last.
        self.reporter.add(
            sorted(
                results, key=lambda result: (bool(result.exit), result.timing.median_us if result.timing else math.inf)
            )
        )

    def _result(self, case: Case, fraction: float | None) -> Result:
        if self.flags["verbose"]:
            self.reporter.note(describe_launches(case))
        if self.flags["dry_run"] and case.plan:
            return Result(case, Verdict.UNVERIFIED)
        program = case.plan.program if case.plan else None
        if known := self.broken.get(program):
            return Result(case, known.verdict, known.reason, error_exit=known.error_exit)
        self.reporter.progress.task(f"{case.problem}, {case.kernel_name}", fraction)
        result = self.reporter.runner.run(case)
        if result.exit is Exit.BAD_INPUT:
            self.broken[program] = result
        if result.verdict.blames_kernel and case.kernel not in self.diagnosed:
            self.diagnosed.add(case.kernel)
            self.reporter.progress.task("looking for the smallest failure", 1)
            return Diagnosis(self.reporter.runner, result).annotated()
        return result
