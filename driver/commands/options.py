"""The flags that several commands share."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ..core.case import PAGE_ALIGNMENTS, Options
from ..core.errors import InputError, did_you_mean
from ..core.fields import parse_number, parse_size
from ..output import SUFFIXES, WRITERS


class Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]  # Generic only in newer click.
    """Lets one of our own parsers read a flag, with click naming the flag if it fails."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except InputError as error:
            self.fail(str(error).rstrip(".") + "." * (not str(error).endswith("?")), param, ctx)


def _seconds(text: str) -> float:
    value = parse_number(text)
    if value.imag or not 0 < value.real <= 1e6 or not math.isfinite(value.real):
        raise InputError(f"{text} is not between 0 and a million seconds")
    return value.real


def _positive(text: str) -> int:
    if (value := parse_size(text)) == 0:
        raise InputError("it must be at least 1")
    return value


def _output(text: str) -> Path:
    if Path(text).suffix.lower() not in SUFFIXES:
        raise InputError(f"the format follows the suffix, which must be one of {', '.join(SUFFIXES)}")
    return Path(text)


SECONDS, SIZE, POSITIVE = Parsed("seconds", _seconds), Parsed("n", parse_size), Parsed("n", _positive)


def option(flags: str, help: str, **settings: Any) -> click.Option:
    return click.Option(flags.split(), help=help, **settings)


def common_options() -> list[click.Parameter]:
    return [
        option(
            "--header",
            "Header lines for the kernel, as in 'op: gemm; grid: n, m; block: 64'.",
            multiple=True,
            metavar="LINES",
        ),
        option(
            "-I include_dirs",
            "A folder to look for includes in.",
            multiple=True,
            type=click.Path(exists=True, file_okay=False, path_type=Path),
        ),
        option(
            "--device",
            "auto (hip, else cuda, else cpu), gpu, cpu, hip[:N] or cuda[:N].",
            default="auto",
            metavar="NAME",
        ),
        option("--wave", "Lanes in a wave, for the cpu device.", type=click.Choice([32, 64])),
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
            "Seconds without progress that count as a hang. [default: a few, and more for large problems]",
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
        option("--dry-run", "List the cases, and run none.", is_flag=True),
    ]


def run_options(flags: Mapping[str, Any], data_sets: Sequence[str], **more: Any) -> Options:
    data = tuple(dict.fromkeys(name.strip().lower() for text in flags["data"] for name in text.split(",")))
    for name in data:
        if name not in (*data_sets, "all"):
            raise InputError(
                f"--data: '{name}' is not one of {', '.join(data_sets)} or all.{did_you_mean(name, data_sets)}"
            )
    shared = {name: flags[name] for name in ("seed", "page_align", "strict", "timeout", "save")}
    return Options(data=data, **shared, **more)
