"""hipdriver devices."""

import json
from collections.abc import Iterator
from typing import Any

import click

from ..core.case import Options
from ..core.errors import Exit, UnavailableError
from ..core.result import Verdict
from ..core.text import bytes_text, printable
from ..devices import BACKENDS
from ..engine.binding import kernel_for, make_case
from ..engine.runner import Runner
from ..engine.selection import solution
from ..ops.transpose import Transpose


@click.command("devices")
@click.option("--format", "format_", type=click.Choice(["table", "jsonl"]), default="table")
def command(format_: str) -> Exit:
    """List what can run here, and say why the rest cannot. Each device is tried with a small kernel.

    \b
    Example:
      hipdriver devices
    """
    with Runner() as runner:
        rows = [row for backend in BACKENDS for row in _try(runner, backend)]
    for row in rows:
        if format_ == "jsonl":
            click.echo(json.dumps(row))
            continue
        facts = []
        if row["device"] == "cpu" and "model" in row:
            facts = [f"emulator, built with {row['compiler']}", "wave 32 or 64"]
        elif "model" in row:
            facts = [row["model"], row["arch"], f"wave {row['wave']}", bytes_text(row["memory_bytes"])]
        state = "ready" if row["available"] else "unavailable"
        click.echo(printable(f"{row['device']:<7} {state:<12} {', '.join(filter(None, [*facts, row['reason']]))}"))
    return Exit.OK if any(row["available"] for row in rows) else Exit.COULD_NOT_RUN


def _try(runner: Runner, backend: str) -> Iterator[dict[str, Any]]:
    try:
        targets = runner.discover(backend)
    except UnavailableError as error:
        yield {"device": backend, "available": False, "reason": str(error)}
        return
    for target in targets:
        kernel = kernel_for(solution(Transpose, "transpose_plain"), target)
        result = runner.run(make_case(kernel, Transpose(rows=5, cols=7), Options(time=False)))
        yield {
            "device": target.name,
            "available": result.verdict is Verdict.PASS,
            "reason": result.reason,
            "model": target.model,
            "compiler": target.compiler,
            "driver": target.driver,
            "arch": target.arch,
            "wave": target.wave,
            "memory_bytes": target.memory,
        }
