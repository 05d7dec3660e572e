"""The emulator's findings in words, with source lines and the threads involved."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..core.paths import INCLUDES
from ..core.plan import Dim3, Launch
from ..core.result import Cause, Finding, Verdict
from ..core.text import count
from .base import Extent
from .diagnostics import describe_address
from .host_compiler import WORKING_FOLDER

_KINDS = ("read", "read", "write", "write", "write", "atomic", "atomic")  # As Kind in emulator/ordering.h.
_PLAIN_FAULTS = {
    "division": "an integer is divided by zero",
    "trap": "the kernel trapped, or a function ended without returning its value",
    "protection": "a misaligned vector access, or a wild pointer",
    "mask": "a lane calls a shuffle, a vote or __syncwarp with a mask that leaves it out",
}
_UNDEFINED = {
    "unset_read": "shared memory that was never written",
    "absent_lane": "a shuffle from a lane that takes no part in it",
}


@dataclass(frozen=True)
class SharedArray:
    name: str
    offset: int
    size: int


@dataclass(frozen=True)
class Scene:
    """What is needed to make sense of the emulator's numbers."""

    library: Path
    launch: Launch
    extents: Sequence[Extent]
    shared: Sequence[SharedArray]
    timeout: float

    def explain(self, reply: Mapping[str, Any]) -> Finding:
        event = reply["event"]
        if event == "crash":
            return Finding(Verdict.FAULT, f"the kernel damaged the emulator's own memory ({reply['text']})")
        who = self._thread(reply)
        if event == "hang":
            reason = f"no thread finished in {self.timeout:.3g} s"
            return Finding(Verdict.HANG, reason, (f"Still running: {who}.", "If it is only slow, raise --timeout."))
        if event == "abort" or event in _PLAIN_FAULTS:
            cause = Cause.MISALIGNED if event == "protection" else Cause.OTHER
            return Finding(Verdict.FAULT, _PLAIN_FAULTS.get(event) or reply["text"], (f"In {who}.",), cause=cause)
        if event == "divergence":
            waiting = f"Others of its wave wait at {self.source_line(reply['other_pc']) or 'another'}."
            reason = "the lanes of one wave wait at different barriers"
            return Finding(Verdict.FAULT, reason, (f"One is {who}.", waiting))
        kind, size, place = _KINDS[reply["kind"]], reply.get("size", 1), self._place(reply)
        if event == "race":
            other = reply["other"]
            remedy = "no barrier between them" if other["block"] == reply["block"] else "nothing orders two blocks"
            if kind == _KINDS[other["kind"]] == "atomic":
                remedy = "an atomic of block scope does not hold between blocks"
            details = (f"First the {_KINDS[other['kind']]} by {self._thread(other)},", f"then the {kind} by {who}.")
            return Finding(
                Verdict.RACE,
                f"a {_KINDS[other['kind']]} and a {kind} race {place}: {remedy}".replace("a atomic", "an atomic"),
                details,
            )
        if event == "misaligned":
            reason = f"a misaligned access {place}: it needs a multiple of {size} bytes"
            return Finding(Verdict.FAULT, reason, (f"By {who}.",), cause=Cause.MISALIGNED)
        if event == "input":
            return Finding(Verdict.FAULT, f"a write {place}, which is an input", (f"By {who}.",))
        if place.startswith("at element"):
            place = f"between the rows, {place}"
        sized = f" of {count(size, 'byte')}" if "size" in reply else ""
        return Finding(Verdict.FAULT, f"{'an' if kind == 'atomic' else 'a'} {kind}{sized} {place}", (f"By {who}.",))

    def undefined(self, done: Mapping[str, Any]) -> dict[str, str]:
        return {what: self.source_line(done[key]) for key, what in _UNDEFINED.items() if done[key]}

    def source_line(self, pc: int) -> str:
        return _source_line(self.library, pc)

    def _thread(self, access: Mapping[str, Any]) -> str:
        line = self.source_line(access["pc"])
        thread, block = (
            _coordinates(access["thread"], self.launch.block),
            _coordinates(access["block"], self.launch.grid),
        )
        return f"thread {thread} of block {block}{f' at {line}' if line else ''}"

    def _place(self, reply: Mapping[str, Any]) -> str:
        size = reply.get("size", 1) if reply["event"] == "outside" else 1
        if "address" in reply:
            return describe_address(reply["address"], self.extents, size)
        address = reply["shared"]
        array = min(self.shared, key=lambda array: max(array.offset - address, address - array.offset - array.size + 1))
        name = array.name if " " in array.name else f"the shared array '{array.name}'"
        offset = address - array.offset
        if offset < 0:
            return f"{count(-offset, 'byte')} before the start of {name}"
        if offset + size > array.size:
            return f"past the end of {name}, at byte {offset:,} of {array.size:,}"
        return f"at byte {offset:,} of {name}"


def _coordinates(rank: int, sizes: Dim3) -> str:
    parts = [rank % sizes[0], rank // sizes[0] % sizes[1], rank // sizes[0] // sizes[1]]
    used = 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1
    return str(parts[0]) if used == 1 else f"({', '.join(map(str, parts[:used]))})"


@lru_cache(256)
def _source_line(library: Path, pc: int) -> str:
    """The innermost line that is not in the portability headers, or nothing if that cannot be told."""
    tool = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if not tool or pc < 0:
        return ""
    found = subprocess.run(
        [tool, "-i", "-e", library, hex(pc)], capture_output=True, text=True, errors="replace", check=False
    )
    lines = [match[0] for line in found.stdout.splitlines() if (match := re.match(r"[^?].*:[1-9][0-9]*", line))]
    line = next((line for line in lines if not line.startswith(str(INCLUDES))), "")
    return line.removeprefix(f"{WORKING_FOLDER}/").removeprefix("./")
