"""What the end of a launcher's call means: a refusal of the problem, a finding against the launcher, or neither."""

import re
import signal
from pathlib import Path

from ...core.errors import UnavailableError
from ...core.observation import Finding, Verdict
from ...core.signals import signal_name
from ...core.subject import Obstacle, Refusal
from .. import elf
from ..cpu.reports import source_line
from .process import Request
from .recording import Recording, unsupported

VERBS = ("done", "threw", "asserted", "exited", "crashed", "died", "silent", "unsupported")
"""Of the requests that end a call."""

_UNDEFINED_SYMBOL = re.compile(r"undefined symbol: (\w+)")  # In the dynamic loader's words.
_CRASHES = {
    signal.SIGSEGV: "a bad address. Host code cannot read or write device memory itself",
    signal.SIGFPE: "a division by zero",
}
_STREAM_REMEDY = "Use the caller's stream, or tie the two with events."


def judge_end(end: Request, recording: Recording, last_words: str, library: Path) -> Finding | Refusal | None:
    """Returns None if the launcher returned as it should, so that its work decides."""
    if end.verb == "unsupported":
        return unsupported(end.text, end.place)
    if end.verb == "silent":
        return Finding(Verdict.HANG, f"the launcher did not return within {end.numbers[0]} s")
    if end.verb == "died":
        return _death(end.numbers[0], recording, last_words)
    if end.verb == "crashed" and end.numbers[0] != signal.SIGABRT:
        lines = (source_line(library, pc) for pc in end.numbers[1:])
        return _crash(end.numbers[0], next((line for line in lines if line and not line.startswith("/usr/")), ""))

    impossible = recording.impossible
    complaint = _complaint(end, recording, last_words)
    if complaint and not recording.launches:
        cause = f", after {impossible.text}" if impossible else ""
        return Refusal(f"the launcher refuses it: {complaint}{cause}", Obstacle.REFUSED)
    if impossible and impossible.is_too_tall:
        return Refusal(impossible.text, Obstacle.TALL_GRID)
    if impossible:
        return Finding(Verdict.WRONG, impossible.text, ("The launcher goes on without it.",) if not complaint else ())
    if end.verb != "done" or recording.is_status_an_error:
        return Finding(Verdict.FAULT, f"the launcher fails after it has launched a kernel: {complaint}")
    return _race_with_caller(recording)


def _complaint(end: Request, recording: Recording, last_words: str) -> str:
    """Returns how the launcher said that it cannot go on, if it did."""
    if end.verb == "threw":
        return end.text.strip() or "it throws an exception"
    if end.verb == "asserted":
        return f"{end.place}: assert({end.text}) failed"
    if end.verb == "done" and not recording.failed_status:
        return ""
    if end.verb == "done":
        how = f"it returns {recording.failed_status}"
    else:
        how = f"it calls exit({end.numbers[0]})" if end.verb == "exited" else "it calls abort()"
    return f"{how}, saying '{last_words}'" if last_words else how


def _crash(number: int, place: str) -> Finding:
    where = f" at {place}" if place else ""
    if number == signal.SIGPROF:
        return Finding(Verdict.HANG, f"the launcher does not return. It was still running{where}")
    cause = f", on {_CRASHES[signal.Signals(number)]}" if number in _CRASHES else ""
    return Finding(Verdict.FAULT, f"the launcher crashed{where} ({signal_name(number)}){cause}")


def _death(status: int, recording: Recording, last_words: str) -> Finding | Refusal:
    if undefined := _UNDEFINED_SYMBOL.search(last_words):
        name = elf.demangle(undefined[1])
        obstacle = Obstacle.LIMIT if recording.launches else Obstacle.REFUSED
        return Refusal(f"not checked: the launcher calls {name}, which its files declare and do not define", obstacle)
    if status in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT):
        raise UnavailableError("the launcher's process was killed from outside, perhaps for want of memory")
    how = signal_name(-status) if status < 0 else f"status {status}"
    return Finding(Verdict.FAULT, f"the launcher ended its process ({how})")


def _race_with_caller(recording: Recording) -> Finding | None:
    """Returns a finding if work on the caller's buffers is not ordered with the caller's stream."""
    returned = {result.first.region for result in recording.results if result and result.first}
    for position, step in enumerate(recording.steps):
        for region in (pointer.region for pointer in step.pointers() if not pointer.lost):
            if region.is_callers and not recording.ordering.follows_caller(position):
                reason = f"{step} may start before the caller's stream has finished with {region.name}"
                return Finding(Verdict.RACE, reason, (_STREAM_REMEDY,))
            if (region.is_callers or region in returned) and not recording.ordering.precedes_caller(position):
                reason = f"{step} may still be using {region.name} when the caller's stream goes on"
                return Finding(Verdict.RACE, reason, (_STREAM_REMEDY,))
    return None
