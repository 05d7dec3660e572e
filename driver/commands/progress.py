"""Showing on standard error that long work is going on: a bar on a terminal, and otherwise a line now and then."""

import contextlib
import sys
import threading
import time
from typing import Any

from ..core.text import printable
from ..engine.run.status import Status

_SECONDS_BEFORE_BAR = 0.5
_SECONDS_BEFORE_FIRST_LINE = 5.0
_SECONDS_BETWEEN_LINES = 10.0
_TICK_SECONDS = 0.1


class Progress:
    """Shows the current task, followed by what the worker is doing for it. Quick work shows nothing."""

    def __init__(self) -> None:
        self._task = ""
        self._detail = ""
        self._fraction: float | None = None
        self._detail_fraction: float | None = None
        self._is_terminal = sys.stderr.isatty()
        self._bar: Any = None
        self._start = time.monotonic()
        self._next = self._start + (_SECONDS_BEFORE_BAR if self._is_terminal else _SECONDS_BEFORE_FIRST_LINE)
        self.lock = threading.RLock()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_showing, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def task(self, text: str, fraction: float | None = None) -> None:
        self._task = text
        self._fraction = fraction
        self._detail = ""

    def follow(self, status: Status) -> None:
        self._detail = status.phase
        self._detail_fraction = status.fraction

    def clear(self) -> None:
        """Takes the bar off the screen. Call this, holding the lock, before printing anything."""
        if self._bar:
            self._bar.stop()
            self._bar = None
            self._next = time.monotonic() + _SECONDS_BEFORE_BAR

    def close(self) -> None:
        self._done.set()
        self._thread.join()
        self.clear()

    def _keep_showing(self) -> None:
        while not self._done.wait(_TICK_SECONDS):
            with self.lock, contextlib.suppress(OSError):
                if time.monotonic() >= self._next:
                    self._show()
                    self._next = time.monotonic() + (0 if self._is_terminal else _SECONDS_BETWEEN_LINES)

    def _show(self) -> None:
        text = self._task
        fraction = self._fraction
        if fraction is None:  # The task cannot say how far it is, so the worker's progress is shown.
            fraction = self._detail_fraction
            if self._detail:
                text = f"{text}: {self._detail}"
        text = printable(text) or "starting"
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
