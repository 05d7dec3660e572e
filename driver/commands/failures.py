"""The message and the exit code for each way in which a command can end early."""

import traceback

import click

from ..core.errors import DriverError, Exit
from ..core.text import printable


def warn(text: str) -> None:
    click.echo(f"hipdriver: {printable(text)}", err=True)


def explain(error: BaseException) -> tuple[str, Exit]:
    """Returns what to tell the user about an exception, and the exit code that it stands for."""
    if isinstance(error, click.ClickException):
        return _usage_message(error), Exit.BAD_INPUT
    if isinstance(error, KeyboardInterrupt):
        return "interrupted", Exit.INTERRUPTED
    if isinstance(error, BrokenPipeError):
        return "standard output was closed", Exit.COULD_NOT_RUN
    if isinstance(error, MemoryError):
        return "the host ran out of memory", Exit.COULD_NOT_RUN
    if isinstance(error, OSError):
        return str(error), Exit.COULD_NOT_RUN
    if isinstance(error, DriverError) and error.exit is not Exit.BUG:
        return str(error), error.exit
    details = str(error) if isinstance(error, DriverError) else "".join(traceback.format_exception(error))
    return f"this is a bug in hipdriver, not in the kernel. Please report it with what follows.\n{details}", Exit.BUG


def show_failure(error: BaseException) -> Exit:
    """Shows an exception's message and returns its exit code. A closed pipe, as after `head`, needs no message."""
    message, code = explain(error)
    if not isinstance(error, BrokenPipeError):
        warn(message)
    return code


def _usage_message(error: click.ClickException) -> str:
    if isinstance(error, click.NoSuchOption) and error.option_name == "--plugin":
        return "--plugin goes before the command: hipdriver --plugin FILE.py COMMAND ..."
    message = error.format_message()
    if not message.endswith((".", "?")):
        message += "."
    context = error.ctx if isinstance(error, click.UsageError) else None
    return f"{message} See '{context.command_path if context else 'hipdriver'} --help'."
