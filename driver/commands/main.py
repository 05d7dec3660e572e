"""The program itself: it finds the command, and turns every way of ending into one message and an exit code."""

import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from .. import __version__
from ..core import registry
from ..core.errors import Exit, did_you_mean
from ..ops import OPERATORS
from ..ops.catalog import BUILT_IN
from .failures import show_failure
from .streams import flush_output, prepare_streams

_OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""Importing and planning make many objects and few cycles, so Python's own 700 wastes time."""
_RESEND_SECONDS = 0.01
_HELP_FLAGS = ["-h", "--help", "-?"]
_COMMAND_GROUPS = {
    "Work on a kernel": {
        "check": "Try to break a kernel with a battery of shapes and data.",
        "tune": "Find the fastest of a kernel's alternative constants.",
        "inspect": "Show registers, spills and shared memory, with no GPU.",
    },
    "Run many problems": {
        "sweep": "Run the problems in CSV files, or in other tools' logs.",
        "chain": "Run operators in a row, and verify each step.",
    },
    "Look at results and devices": {
        "compare": "Compare two result files: newly wrong, slower or faster.",
        "report": "Make one HTML page from result files.",
        "devices": "List what can run here, and say why the rest cannot.",
    },
}
"""Each command is the module of its name. The summaries are here so that --help need import none of them."""
_COMMANDS = {name: summary for group in _COMMAND_GROUPS.values() for name, summary in group.items()}


def _load_plugins(ctx: click.Context, parameter: click.Parameter, paths: Sequence[Path]) -> None:
    for path in paths:
        OPERATORS.load_file(path)
    ctx.meta["plugins"] = paths


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys(name for group in _summaries().values() for name in group))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """A user's operator wins over a command that is newer than the first release."""
        is_users = OPERATORS.user_defined(cmd_name) is not None
        if cmd_name in _COMMANDS and not is_users:
            return import_module(f".{cmd_name}", __package__).command
        return import_module(".operator", __package__).find_command(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not args[0].startswith("-") and not ctx.resilient_parsing and self.get_command(ctx, args[0]) is None:
            hint = did_you_mean(args[0], [*_COMMANDS, *OPERATORS])
            raise click.UsageError(f"there is no command '{args[0]}'.{hint}", ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in _summaries().items():
            if group:
                with formatter.section(heading):
                    formatter.write_dl(list(group.items()))


def _summaries() -> dict[str, dict[str, str]]:
    """Returns the lines of --help, under their headings. A plugin's operator takes the place of ours."""
    plugins = {name: operator.summary for name, operator in registry.user_defined.items() if operator.plugin}
    operators = {name: each.summary for name, each in BUILT_IN.items() if each.summary and name not in plugins}
    return {**_COMMAND_GROUPS, "Verify and time one operator": operators, "Your operators": plugins}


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
    """Verify and time HIP, CUDA and Triton kernels on an AMD GPU, an NVIDIA GPU, or no GPU.

    \b
    Examples:
      hipdriver gemm -m 512 -n 512 -k 512
      hipdriver softmaxfp16 -n 1024 -c 32000 -H 1 -W 1
      hipdriver check mine.hip
      hipdriver check norm.cu:rms_norm --op rmsnorm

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


def _resend_lost_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a `__del__`. If that was Ctrl-C, it is sent again just afterwards."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
        return
    timer = threading.Timer(_RESEND_SECONDS, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    timer.daemon = True
    timer.start()


def main() -> None:
    sys.unraisablehook = _resend_lost_interrupt
    # This process does no arithmetic, and starting threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if "_HIPDRIVER_COMPLETE" in os.environ:
        cli.main(prog_name="hipdriver")
    prepare_streams()
    with contextlib.ExitStack() as stack:
        arguments = sys.argv[1:]
        if arguments and {*_HELP_FLAGS, "--version"}.isdisjoint(arguments):
            stack.enter_context(import_module("..engine.pool.worker", __package__).head_start())
        code = run(arguments)
    if not flush_output() and code == Exit.OK:
        code = Exit.COULD_NOT_RUN
    sys.exit(code)
