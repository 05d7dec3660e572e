"""Showing on standard error that long work is going on: a bar on a terminal, and otherwise a line now and then."""

import contextlib
import sys
import threading
import time
from typing import Any

from ..core.text import printable
from ..engine.status import Status

_DELAY = {True: 0.5, False: 5.0}
_INTERVAL = {True: 0.1, False: 10.0}


class Progress:
    """Quick work shows nothing. What the worker is doing is told after the task that it is for."""

    def __init__(self) -> None:
        self._task = self._detail = ""
        self._fraction: float | None = None
        self._detail_fraction: float | None = None
        self._is_terminal = sys.stderr.isatty()
        self._bar: Any = None
        self._start = time.monotonic()
        self._next = self._start + _DELAY[self._is_terminal]
        self.lock = threading.RLock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_showing, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def task(self, text: str, fraction: float | None = None) -> None:
        self._task, self._fraction, self._detail = text, fraction, ""

    def follow(self, status: Status) -> None:
        self._detail, self._detail_fraction = status.phase, status.fraction

    def clear(self) -> None:
        """Call it, holding the lock, before printing anything."""
        if self._bar:
            self._bar.stop()
            self._bar, self._next = None, time.monotonic() + _DELAY[True]

    def close(self) -> None:
        self._done.set()
        self._thread.join()
        self.clear()

    def _keep_showing(self) -> None:
        while not self._done.wait(0.1):
            with self.lock, contextlib.suppress(OSError):
                if time.monotonic() >= self._next:
                    self._show()
                    self._next = time.monotonic() + _INTERVAL[self._is_terminal]

    def _show(self) -> None:
        has_own = self._fraction is not None
        text = printable(self._task if has_own or not self._detail else f"{self._task}: {self._detail}") or "starting"
        fraction = self._fraction if has_own else self._detail_fraction
        if not self._is_terminal:
            share = "" if fraction is None else f", {fraction:.0%}"
            print(f"[{time.monotonic() - self._start:.0f} s] {text}{share}", file=sys.stderr, flush=True)
            return
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            columns = (
                progress.SpinnerColumn(),
                progress.BarColumn(16),
                progress.TextColumn("{task.description}", markup=False),
            )
            self._bar = progress.Progress(
                *columns,
                console=Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bar.add_task(text, total=1)
            self._bar.start()
        self._bar.update(0, description=text, completed=fraction or 0, refresh=True)
