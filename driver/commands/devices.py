"""hipdriver devices."""

import json
import platform
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

from .. import __version__
from ..core.errors import Exit, InputError, UnavailableError
from ..core.observation import Verdict
from ..core.target import Target
from ..core.text import bytes_text, printable
from ..devices import BACKENDS
from ..engine.plan.targets import DeviceChoice
from ..engine.pool.runner import Runner
from ..engine.self_test import launch_once, self_test


@click.command("devices")
@click.option("--self-test", "tests", help="Try all that the driver relies on, on one device.", is_flag=True)
@click.option("--device", help="The one for --self-test. [default: auto]", metavar="NAME")
@click.option("--format", "format_", type=click.Choice(["table", "jsonl"]), default="table")
def command(tests: bool, device: str | None, format_: str) -> Exit:
    """List what can run here, and say why the rest cannot. Each device is tried with a small kernel.

    \b
    Examples:
      hipdriver devices
      hipdriver devices --self-test --device hip
    """
    if device and not tests:
        raise InputError("--device goes with --self-test; without it, every device is listed")
    with Runner() as runner:
        if tests:
            return _self_test(runner, DeviceChoice(device or "auto").find_one(runner)[0], format_)
        rows = [row for backend in BACKENDS for row in _try(runner, backend)]
    for row in rows:
        click.echo(json.dumps(row) if format_ == "jsonl" else printable(_line(row)))
    return Exit.OK if any(row["available"] for row in rows) else Exit.COULD_NOT_RUN


def _self_test(runner: Runner, target: Target, format_: str) -> Exit:
    """Prints each test's outcome as it arrives, and returns the exit code."""
    described = _described(target)
    has_failed = False
    if format_ == "table":
        click.echo(f"hipdriver {__version__}, Python {platform.python_version()}, {platform.platform()}")
        click.echo(printable(f"{target.name}: {', '.join(_facts(described))}\n"))
    for outcome in self_test(runner, target):
        if outcome.passed is False:
            has_failed = True
        word = {True: "pass", False: "FAIL", None: "skip"}[outcome.passed]
        text = f"{word}  {outcome.test:<30}{outcome.seconds:5.1f} s  {outcome.note}"
        click.echo(json.dumps(described | asdict(outcome)) if format_ == "jsonl" else printable(text))
    if format_ == "table" and has_failed:
        click.echo("\nThe self-test failed. Please paste all of this into a bug report.")
    elif format_ == "table":
        click.echo("\nThe self-test passed.")
    return Exit.COULD_NOT_RUN if has_failed else Exit.OK


def _try(runner: Runner, backend: str) -> Iterator[dict[str, Any]]:
    """Yields a row for each of the back end's devices after trying it, or one row that says why there are none."""
    try:
        targets = runner.discover(backend)
    except UnavailableError as error:
        yield {"device": backend, "available": False, "reason": str(error)}
        return
    for target in targets:
        result = launch_once(runner, target)
        yield _described(target) | {"available": result.verdict is Verdict.PASS, "reason": result.reason}


def _described(target: Target) -> dict[str, Any]:
    return {
        "device": target.name,
        "model": target.model,
        "arch": target.arch,
        "wave": target.wave,
        "compiler": target.compiler,
        "driver": target.driver,
        "memory_bytes": target.memory,
    }


def _line(row: dict[str, Any]) -> str:
    state = "ready" if row["available"] else "unavailable"
    notes = [note for note in (*_facts(row), row["reason"]) if note]
    return f"{row['device']:<7} {state:<12} {', '.join(notes)}"


def _facts(row: dict[str, Any]) -> list[str]:
    """Returns the phrases that describe a row's device. A back end without devices has none."""
    if "model" not in row:
        return []
    if row["device"] == "cpu":
        return [f"emulator, built with {row['compiler']}", "wave 32 or 64"]
    return [
        row["model"],
        row["arch"],
        f"wave {row['wave']}",
        bytes_text(row["memory_bytes"]),
        row["compiler"],
        row["driver"],
    ]
