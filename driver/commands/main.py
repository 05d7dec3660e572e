"""The program itself: it finds the command, and turns every way of ending into one message and an exit code."""

import contextlib
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from .. import __version__
from ..core.commands import MAIN_OPERATORS, SUMMARIES, split_type_suffix
from ..core.errors import Exit, did_you_mean
from .failures import show_failure
from .streams import flush_output, prepare_streams

_HELP_FLAGS = ["-h", "--help", "-?"]


def _operators() -> Any:
    """Returns the registry. Importing it brings in NumPy, which --help can do without."""
    return import_module("..ops", __package__).OPERATORS


def _load_plugins(ctx: click.Context, parameter: click.Parameter, paths: Sequence[Path]) -> None:
    for path in paths:
        _operators().load_file(path)
    ctx.meta["plugins"] = paths


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries(ctx))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SUMMARIES and cmd_name not in MAIN_OPERATORS:
            return import_module(f".{cmd_name}", __package__).command
        op, suffix = split_type_suffix(cmd_name)
        if op not in _operators():
            return None
        return import_module(".operator", __package__).make_command(cmd_name, op, suffix)

    def _summaries(self, ctx: click.Context) -> dict[str, str]:
        added = _operators().values() if ctx.meta.get("plugins") else ()
        return SUMMARIES | {operator.op: operator.summary for operator in added if operator.plugin}

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not args[0].startswith("-") and not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            hint = did_you_mean(args[0], [*SUMMARIES, *_operators()])
            raise click.UsageError(f"there is no command '{args[0]}'.{hint}", ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries(ctx).items()))


@click.group(cls=_Commands, context_settings={"help_option_names": _HELP_FLAGS, "max_content_width": 110})
@click.version_option(__version__, message="hipdriver %(version)s")
@click.option(
    "--plugin",
    help="A Python file that defines operators. Repeatable.",
    multiple=True,
    type=click.Path(path_type=Path),
    is_eager=True,
    expose_value=False,
    callback=_load_plugins,
)
def cli() -> None:
    """Verify and time HIP kernels on an AMD GPU, an NVIDIA GPU, or no GPU.

    \b
    Examples:
      hipdriver gemm -m 512 -n 512 -k 512
      hipdriver softmaxfp16 -n 1024 -c 32000 -H 1 -W 1
      hipdriver check mine.hip

    \b
    Exit codes: 0 passed, 1 a kernel is wrong, 2 bad input, 3 could not run.
    MIOpenDriver's names, such as gemmfp16 and getitembfp16, work too.
    """


def run(arguments: Sequence[str]) -> int:
    """Returns the exit code. click's own `main` gives 1 for Ctrl-C or a closed pipe, and 1 must mean a wrong kernel."""
    try:
        with cli.make_context("hipdriver", list(arguments), obj=list(arguments)) as context:
            return int(cli.invoke(context))
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.BAD_INPUT
    except (Exception, KeyboardInterrupt) as error:
        return show_failure(error)


def main() -> None:
    # This process does no arithmetic, and starting threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if "_HIPDRIVER_COMPLETE" in os.environ:
        cli.main(prog_name="hipdriver")
    prepare_streams()
    with contextlib.ExitStack() as stack:
        arguments = sys.argv[1:]
        if arguments and {*_HELP_FLAGS, "--version"}.isdisjoint(arguments):
            stack.enter_context(import_module("..engine.worker", __package__).head_start())
        code = run(arguments)
    if not flush_output() and code == Exit.OK:
        code = Exit.COULD_NOT_RUN
    sys.exit(code)
