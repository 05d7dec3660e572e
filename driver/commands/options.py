"""The flags that several commands share."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError
from ..core.options import PAGE_ALIGNMENTS, Options
from ..core.parsing import parse_data_sets, parse_number, parse_seconds, parse_size
from ..engine.plan.folders import included_files
from ..output import SUFFIXES, WRITERS
from ..subjects.finding import parse_kernel_name


class Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]  # Generic only in newer click.
    """Lets one of our own parsers read a flag, with click naming the flag if it fails."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except InputError as error:
            message = str(error)
            self.fail(message if message.endswith((".", "?")) else f"{message}.", param, ctx)


def _positive(text: str) -> int:
    if (value := parse_size(text)) == 0:
        raise InputError("it must be at least 1")
    return value


def _percent(text: str) -> float:
    value = parse_number(text.removesuffix("%"))
    if value.imag or not 0 <= value.real <= 1000:
        raise InputError(f"{text} is not between 0 and 1000 percent")
    return value.real / 100


def _real_numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"'{text}' is not a list of real numbers, nan or inf") from None


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"{text!r} is not I/N with I from 1 to N")
    return int(match[1]), int(match[2])


def _output(text: str) -> Path:
    if Path(text).suffix.lower() not in SUFFIXES:
        raise InputError(f"the format follows the suffix, which must be one of {', '.join(SUFFIXES)}")
    return Path(text)


SECONDS = Parsed("seconds", parse_seconds)
SIZE = Parsed("n", parse_size)
POSITIVE = Parsed("n", _positive)


def option(flags: str, help: str, **settings: Any) -> click.Option:
    return click.Option(flags.split(), help=help, **settings)


def _note_op(context: click.Context, parameter: click.Parameter, name: str | None) -> None:
    context.meta["op_lines"] = (f"op: {name}",) if name else ()


def _with_op(context: click.Context, parameter: click.Parameter, lines: Sequence[str]) -> tuple[str, ...]:
    return (*context.meta.pop("op_lines", ()), *lines)


def source_options() -> list[click.Parameter]:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    return [
        option(
            "--op",
            "Short for --header 'op: NAME'.",
            metavar="NAME",
            is_eager=True,
            expose_value=False,
            callback=_note_op,
        ),
        option(
            "--header",
            "Header lines, as in 'op: gemm; grid: n, m; block: 64'.",
            multiple=True,
            metavar="LINES",
            callback=_with_op,
        ),
        option("-I include_dirs", "A folder to look for includes in.", multiple=True, type=folder),
    ]


def common_options(leave_out: Sequence[str] = ()) -> list[click.Parameter]:
    options = [
        *source_options(),
        option(
            "--device",
            "auto (hip, else cuda, else cpu), gpu, cpu, hip[:N,...] or cuda[:N,...].",
            default="auto",
            metavar="NAME",
        ),
        option("--wave", "Lanes in a wave, for the cpu device.", type=click.Choice([32, 64])),
        option("--arch", "A GPU for the cpu device to stand in for, such as gfx942 or sm_80.", metavar="NAME"),
        option(
            "--page-align",
            "Which end of each buffer meets an unmapped page. With both, data sets take turns.",
            type=click.Choice(PAGE_ALIGNMENTS),
            default="both",
        ),
        option("--data", "Data sets by name, or all.", multiple=True, metavar="NAME,..."),
        option("--strict", "Hold the kernel to what a library must handle.", is_flag=True),
        option("--seed", "For the data, and for random problems. [default: 0]", type=SIZE, default=0),
        option(
            "--timeout",
            "Seconds without progress that count as a hang. [default: 10 or more on a GPU; the cpu looks for evidence]",
            type=SECONDS,
        ),
        option(
            "--save",
            "Write inputs, output and reference into this folder, as .npz.",
            type=click.Path(file_okay=False, path_type=Path),
        ),
        option("--format", "Of standard output.", type=click.Choice(list(WRITERS)), default="table"),
        option(
            "--output",
            "Also write a file: " + ", ".join(SUFFIXES) + ". Repeatable.",
            multiple=True,
            type=Parsed("file", _output),
        ),
        option("--allow-unsupported", "Exit 0 even where no kernel applies.", is_flag=True),
        option("--require-all", "Exit 3 if a file, a line, a type or the sanitizer was skipped.", is_flag=True),
        option("--dry-run", "List the cases, and run none.", is_flag=True),
    ]
    return [each for each in options if each.name not in leave_out]


def kernel_options() -> list[click.Parameter]:
    return [
        option("--kernel", "Your own kernel, or a folder of them. Repeatable.", multiple=True, metavar="FILE[:NAME]"),
        option(
            "--solution",
            "Built-in kernels: best (the default without --kernel), all, or a name. Repeatable.",
            multiple=True,
            metavar="NAME",
        ),
        option("--explain", "Say why each kernel that does not apply was refused.", is_flag=True),
        option("--verbose", "Log each launch, with its arguments.", is_flag=True),
        option("--sanitize", "Look for races and stray accesses (cpu only; slower, and not timed).", is_flag=True),
        option(
            "--plant",
            "Put these values among the data, such as 30,-30 or nan.",
            type=Parsed("x,...", _real_numbers),
        ),
        option("-V --verify", "[default: 1]", type=click.Choice([0, 1]), default=1),
        option("-t --time", "[default: 1]", type=click.Choice([0, 1]), default=1),
        *timing_options(),
        option("-w --wall", "Also show wall time, if not 0.", type=SIZE, default=0),
    ]


def timing_options() -> list[click.Parameter]:
    return [
        option("-i --iter", "Timing samples. [default: until they settle]", type=POSITIVE),
        option("--warm", "Time with the L2 cache warm.", is_flag=True),
    ]


def sweep_options() -> list[click.Parameter]:
    return [
        option("--shard", "Only every Nth problem, starting with the Ith.", type=Parsed("i/n", _shard), default=(1, 1)),
        option("--fail-fast", "Stop at the first failure.", is_flag=True),
        option("--resume", "Continue the JSON Lines file that --output names.", is_flag=True),
        option("--baseline", "Compare with this earlier JSON Lines file.", type=Path, metavar="FILE"),
        *comparison_options(),
        option(
            "--jobs", "Cases to verify at once. A timing always runs alone.", type=click.IntRange(1, 256), default=1
        ),
        option("--cluster", "Run on Dask: local, or a scheduler's address.", metavar="ADDRESS"),
    ]


def comparison_options() -> list[click.Parameter]:
    return [
        option(
            "--tolerance",
            "Times within this are the same. [default: 5]",
            type=Parsed("percent", _percent),
            default=0.05,
        ),
        option("--across-devices", "Compare times even if the devices differ.", is_flag=True),
    ]


def run_options(flags: Mapping[str, Any], data_sets: Sequence[str], **more: Any) -> Options:
    data = parse_data_sets(flags.get("data", ()), data_sets)
    shared = {name: flags[name] for name in ("seed", "page_align", "strict", "timeout", "save") if name in flags}
    return Options(data=data, planted=flags.get("plant") or (), **shared, **more)


def input_paths(flags: Mapping[str, Any]) -> list[Path]:
    """Returns the files that the command line names to be read, and their includes, except the baseline."""
    named = [*flags.get("files", ()), *flags.get("kernel", ()), *flags.get("input", ())]
    if "file" in flags:
        named.append(flags["file"])
    paths = []
    for each in named:
        if isinstance(each, Path):
            paths.append(each)
        elif os.path.isfile(kernel := parse_kernel_name(each).path):  # A kernel is given as text: FILE[:NAME].
            paths += [kernel, *included_files(kernel, flags["include_dirs"])]
    return [*paths, *click.get_current_context().meta.get("plugins", ())]


def unused_flag_notes(flags: Mapping[str, Any]) -> Iterator[str]:
    """Yields a note for each flag that was given and has no effect beside the others."""
    reasons: dict[str, str] = {}
    if flags.get("time") == 0 or flags.get("sanitize"):
        untimed = "with --sanitize, which is not timed" if flags["sanitize"] else "with -t 0"
        reasons |= {"iter": untimed, "warm": untimed, "wall": untimed}
    if flags.get("verify") == 0:
        reasons["save"] = "with -V 0"
    if flags["dry_run"]:
        reasons["save"] = "with --dry-run"
    if not flags.get("baseline"):
        reasons |= {"tolerance": "without --baseline", "across_devices": "without --baseline"}
    context = click.get_current_context()
    for parameter in context.command.params:
        name = parameter.name or ""
        is_given = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if name in reasons and is_given and (flags[name] or name == "tolerance"):
            yield f"{' or '.join(parameter.opts)} has no effect {reasons[name]}"
