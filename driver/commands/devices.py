"""hipdriver devices."""

import json
import platform
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

from .. import __version__
from ..core.errors import Exit, InputError, UnavailableError
from ..core.result import Verdict
from ..core.target import Target
from ..core.text import bytes_text, printable
from ..devices import BACKENDS
from ..engine.runner import Runner
from ..engine.self_test import launch_once, self_test
from ..engine.targets import find_targets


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
            return _self_test(runner, find_targets(runner, device or "auto", None)[0], format_)
        rows = [row for backend in BACKENDS for row in _try(runner, backend)]
    for row in rows:
        state = "ready" if row["available"] else "unavailable"
        text = f"{row['device']:<7} {state:<12} {', '.join(filter(None, [*_facts(row), row['reason']]))}"
        click.echo(json.dumps(row) if format_ == "jsonl" else printable(text))
    return Exit.OK if any(row["available"] for row in rows) else Exit.COULD_NOT_RUN


def _self_test(runner: Runner, target: Target, format_: str) -> Exit:
    described, has_failed = _described(target), False
    if format_ == "table":
        click.echo(f"hipdriver {__version__}, Python {platform.python_version()}, {platform.platform()}")
        click.echo(printable(f"{target.name}: {', '.join(_facts(described))}\n"))
    for outcome in self_test(runner, target):
        has_failed |= outcome.passed is False
        word = {True: "pass", False: "FAIL", None: "skip"}[outcome.passed]
        text = f"{word}  {outcome.test:<30}{outcome.seconds:5.1f} s  {outcome.note}"
        click.echo(json.dumps(described | asdict(outcome)) if format_ == "jsonl" else printable(text))
    if format_ == "table":
        click.echo(
            "\nThe self-test failed. Please paste all of this into a bug report."
            if has_failed
            else "\nThe self-test passed."
        )
    return Exit.COULD_NOT_RUN if has_failed else Exit.OK


def _try(runner: Runner, backend: str) -> Iterator[dict[str, Any]]:
    try:
        targets = runner.discover(backend)
    except UnavailableError as error:
        yield {"device": backend, "available": False, "reason": str(error)}
        return
    for target in targets:
        result = launch_once(runner, target)
        yield _described(target) | {"available": result.verdict is Verdict.PASS, "reason": result.reason}


def _described(target: Target) -> dict[str, Any]:
    facts = {name: getattr(target, name) for name in ("model", "arch", "wave", "compiler", "driver")}
    return {"device": target.name, **facts, "memory_bytes": target.memory}


def _facts(row: dict[str, Any]) -> list[str]:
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
