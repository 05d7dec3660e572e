"""The emulator's findings in words, with source lines and the threads involved."""

import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...core.buffer import Extent
from ...core.observation import Cause, Finding, Verdict
from ...core.paths import INCLUDES
from ...core.plan import Dim3, Launch
from ...core.text import count
from .. import elf
from ..diagnostics import describe_address
from .emulator import Reply
from .host_compiler import WORKING_FOLDER

_WARP = 32
_KINDS = ("read", "read", "write", "write", "write", "atomic", "atomic")
"""A word for each value of `Kind` in emulator/ordering.h."""
_WITH_ARTICLE = {"read": "a read", "write": "a write", "atomic": "an atomic"}
_PLAIN_FAULTS = {
    "division": "an integer is divided by zero",
    "trap": "the kernel trapped, or a function ended without returning its value",
    "protection": "a misaligned vector access, or a wild pointer",
    "mask": "a lane calls a shuffle, a vote or __syncwarp with a mask that leaves it out",
    "not_whole_warp": "a matrix instruction needs all 32 lanes of its warp, and only some have come to it",
    "local": "an access outside the thread's local memory",
    "unset_mbarrier": "an mbarrier is used that was never initialised, or has been overwritten",
    "overflow": "an mbarrier gets more arrivals than it was initialised for",
}
_UNDEFINED = {
    "unset_read": "shared memory that was never written",
    "absent_lane": "a shuffle from a lane that takes no part in it",
}


class Site(NamedTuple):
    """An instruction of PTX."""

    place: str
    description: str = ""
    awaited_by: str = ""
    """If it is asynchronous, the wait that finishes it."""


@dataclass(frozen=True)
class SharedArray:
    symbol: str | None
    """The mangled name, or None for dynamic shared memory."""
    offset: int
    size: int

    def describe(self) -> str:
        if self.symbol is None:
            return "dynamic shared memory"
        name = elf.demangle(self.symbol).rpartition("::")[2]
        return f"the shared array '{name}'"

    def distance(self, offset: int) -> int:
        """Returns how many bytes outside the array an offset lies. It is 0 or less for one inside."""
        return max(self.offset - offset, offset - (self.offset + self.size - 1))


@dataclass(frozen=True)
class LaunchExplainer:
    """Turns the numbers that the emulator reports about one launch into findings."""

    library: Path
    launch: Launch
    extents: Sequence[Extent]
    shared: Sequence[SharedArray]
    timeout: float
    site_at: Callable[[int], Site] | None = None
    """For a library that was made from PTX, what stands at a pc."""

    def explain(self, reply: Reply) -> Finding:
        event = reply["event"]
        if event == "crash":
            return Finding(Verdict.FAULT, f"the kernel damaged the emulator's own memory ({reply['text']})")
        if event in ("timeout", "endless", "deadlock"):
            return self._hang(reply)
        if event in ("race", "unfenced"):
            return self._race(reply)
        if event == "in_flight":
            return self._missing_wait(reply)
        if event == "stuck":
            return self._stuck(reply)
        thread = self.describe_thread(reply)
        if event == "unfinished":
            reason = "a sum of wgmma is read before it is finished: a wgmma.wait_group is missing"
            return Finding(Verdict.RACE, reason, (f"By {thread}.",))
        if event == "abort":
            return Finding(Verdict.FAULT, reply["text"], (f"In {thread}.",))
        if event in _PLAIN_FAULTS:
            cause = Cause.MISALIGNED if event == "protection" else Cause.OTHER
            return Finding(Verdict.FAULT, _PLAIN_FAULTS[event], (f"In {thread}.",), cause=cause)
        if event == "divergence":
            waiting = f"Others of its wave wait at {self._source_line(reply['other_pc']) or 'another'}."
            reason = "the lanes of one wave wait at different barriers"
            return Finding(Verdict.FAULT, reason, (f"One is {thread}.", waiting))
        return self._bad_access(reply)

    def undefined_values(self, done: Reply) -> dict[str, str]:
        """Returns each kind of undefined value that a finished launch read, with the line that first did."""
        return {what: self._source_line(done[key]) for key, what in _UNDEFINED.items() if done[key]}

    def tolerated(self, done: Reply) -> list[Finding]:
        """Returns what a finished launch did that only --strict fails."""
        if not done["overhang"]:
            return []
        address = done["overhang_address"]
        name = next(each.buffer.name for each in self.extents if 0 <= address - each.address < each.buffer.nbytes)
        line = self._source_line(done["overhang"])
        reason = f"a compare-and-swap of a 32-bit word{f' at {line}' if line else ''} reaches past the end of {name}"
        remedy = "It writes those bytes back as they were, but they may not exist. Treat the last element on its own."
        return [Finding(Verdict.FAULT, reason, (remedy,))]

    def describe_thread(self, access: Reply) -> str:
        """Returns text such as "thread (3, 1) of block 0 at k.hip:12"."""
        thread = _coordinates(access["thread"], self.launch.block)
        block = _coordinates(access["block"], self.launch.grid)
        text = f"thread {thread} of block {block}"
        line = self._source_line(access["pc"])
        return f"{text} at {line}" if line else text

    def _hang(self, reply: Reply) -> Finding:
        running = f"Still running: {self.describe_thread(reply)}."
        if reply.get("spins_on_nan"):
            running += " Its compare-and-swap keeps finding what looks like a NaN. Compare the bits, not the numbers."
        if reply["event"] == "timeout":
            reason = f"no thread finished in {self.timeout:.3g} s"
            return Finding(Verdict.HANG, reason, (running, "If it is only slow, raise --timeout."))
        if reply["event"] == "endless":
            reason = "an endless loop: no thread finishes, and the same values are tested again and again"
            return Finding(Verdict.HANG, reason, (running,))
        reason = "no thread finishes: all that run keep polling memory, and find the same again and again"
        order = "Blocks start in order and only a few run at once, so none may wait for a later one."
        may_wait_for_a_block = self.launch.blocks > 1 and not reply.get("spins_on_nan")
        return Finding(Verdict.HANG, reason, (running, order) if may_wait_for_a_block else (running,))

    def _stuck(self, reply: Reply) -> Finding:
        arrivals, size = reply["arrivals"], reply["bytes"]
        if size < 0:
            lack = f"got {count(-size, 'byte')} more than it expects"
        else:
            lack = f"lacks {count(size, 'byte') if size else count(arrivals, 'arrival')}"
        reason = "a deadlock: every thread waits at a barrier that none can complete"
        return Finding(Verdict.HANG, reason, (f"One is {self.describe_thread(reply)}, whose barrier {lack}.",))

    def _missing_wait(self, access: Reply) -> Finding:
        """Explains an access to shared memory that an asynchronous instruction is still working on."""
        started = access["other"]
        site = self._site(started["pc"])
        kind, its_kind = _KINDS[access["kind"]], _KINDS[started["kind"]]
        reason = f"{_WITH_ARTICLE[kind]} races with an asynchronous {its_kind} {self._place(access)}"
        why = f"no {site.awaited_by} has finished it"
        if "mbarrier" in site.description:
            advice = "If there is such a wait, it has the wrong parity, or too few bytes are expected."
        else:
            advice = "If there is such a wait, it leaves too many groups pending, or comes before the commit."
        if started["thread"] // _WARP != access["thread"] // _WARP and not started["is_before_barrier"]:
            why += ", and no barrier stands between them"
            advice += f" Or the {kind} was meant to come first, and a barrier is missing after it."
        details = (
            f"First {self.describe_thread(started)} starts {site.description},",
            f"then comes the {kind} by {self.describe_thread(access)}.",
            advice,
        )
        return Finding(Verdict.RACE, f"{reason}: {why}", details)

    def _race(self, second: Reply) -> Finding:
        first = second["other"]
        first_kind, second_kind = _KINDS[first["kind"]], _KINDS[second["kind"]]
        details = [
            f"First the {first_kind} by {self.describe_thread(first)},",
            f"then the {second_kind} by {self.describe_thread(second)}.",
        ]
        if first_kind == second_kind == "atomic":
            why = "an atomic of block scope does not hold between blocks"
        elif first["block"] != second["block"]:
            why = "nothing orders two blocks"
        elif second["event"] == "unfenced":
            why = f"{self._site(second['pc']).description} sees a thread's write only after a fence.proxy.async"
        elif first["is_before_barrier"]:
            why = "__builtin_amdgcn_s_barrier does not wait for writes to shared memory"
            details.append("Use __syncthreads(), or put a workgroup fence or an s_waitcnt before the barrier.")
        elif (first_kind, second_kind) == ("read", "write") and (wait := self._site(second["pc"]).awaited_by):
            why = "nothing orders the read and the asynchronous copy"
            details.append(f"If the read wants this copy, a {wait} is missing. If it wants older data, a barrier is.")
        elif wait := self._site(first["pc"]).awaited_by:
            why = f"no barrier after the {wait} that finishes the {first_kind}"
        elif ahead := self._in_next_iteration(first, second):
            why = "no barrier between one iteration of a loop and the next"
            barrier = self._source_line(second["barrier_pc"])
            details.append(
                f"Both come after the barrier{f' at {barrier}' if barrier else ''}, and the {_KINDS[ahead['kind']]} "
                "is already in the next iteration (or in the next call of its function)."
            )
        else:
            why = "no barrier between them"
        reason = f"{_WITH_ARTICLE[first_kind]} and {_WITH_ARTICLE[second_kind]} race {self._place(second)}: {why}"
        return Finding(Verdict.RACE, reason, tuple(details))

    def _in_next_iteration(self, first: Reply, second: Reply) -> Reply | None:
        """Returns the one of two racing accesses that has gone round a loop since the last barrier, if just one has."""
        if first["ran_before"] != second["ran_before"]:
            return first if first["ran_before"] else second
        if not first["ran_before"]:
            return None
        # Both have run before. If the barrier stands between them in the source, the upper one was reached by looping.
        upper, lower = sorted((first, second), key=lambda access: access["pc"])
        return upper if upper["pc"] < second["barrier_pc"] < lower["pc"] else None

    def _bad_access(self, reply: Reply) -> Finding:
        place = self._place(reply)
        details = (f"By {self.describe_thread(reply)}.",)
        if reply["event"] == "misaligned":
            reason = f"a misaligned access {place}: it needs a multiple of {reply['size']} bytes"
            return Finding(Verdict.FAULT, reason, details, cause=Cause.MISALIGNED)
        if reply["event"] == "input":
            return Finding(Verdict.FAULT, f"a write {place}, which is an input", details)
        if self._is_between_rows(reply):
            place = f"between the rows, {place}"
        access = _WITH_ARTICLE[_KINDS[reply["kind"]]]
        if "size" in reply:
            access += f" of {count(reply['size'], 'byte')}"
        return Finding(Verdict.FAULT, f"{access} {place}", details)

    def _is_between_rows(self, reply: Reply) -> bool:
        """Returns whether a refused access lies within a buffer's span, and so in one of its gaps."""
        if "address" not in reply:
            return False
        start = reply["address"]
        end = start + reply.get("size", 1)
        return any(each.address <= start and end <= each.address + each.buffer.nbytes for each in self.extents)

    def _place(self, reply: Reply) -> str:
        """Returns text such as "at byte 8 of the shared array 's'"."""
        size = reply["size"] if reply["event"].startswith("outside") else 1
        if "address" in reply:
            return describe_address(reply["address"], self.extents, size)
        array = min(self.shared, key=lambda array: array.distance(reply["shared"]))
        offset = reply["shared"] - array.offset
        if offset < 0:
            return f"{count(-offset, 'byte')} before the start of {array.describe()}"
        if offset + size > array.size:
            return f"past the end of {array.describe()}, at byte {offset:,} of {array.size:,}"
        return f"at byte {offset:,} of {array.describe()}"

    def _site(self, pc: int) -> Site:
        return self.site_at(pc) if self.site_at else Site("")

    def _source_line(self, pc: int) -> str:
        return self.site_at(pc).place if self.site_at else source_line(self.library, pc)


def _coordinates(rank: int, sizes: Dim3) -> str:
    """Returns a thread's or a block's index, with only as many dimensions as are in use."""
    rest, x = divmod(rank, sizes[0])
    z, y = divmod(rest, sizes[1])
    if sizes[2] > 1:
        return f"({x}, {y}, {z})"
    if sizes[1] > 1:
        return f"({x}, {y})"
    return str(x)


@lru_cache(256)
def source_line(library: Path, pc: int) -> str:
    """Returns the innermost "file:line" that is not in the portability headers, or "" if that cannot be told."""
    tool = shutil.which("addr2line") or shutil.which("llvm-addr2line")
    if not tool or pc < 0:
        return ""
    try:
        command = [tool, "-i", "-e", str(library), hex(pc)]
        found = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError:  # The finding stands without its line.
        return ""
    for line in found.stdout.splitlines():
        match = re.match(r"[^?].*:[1-9][0-9]*", line)
        if match and not line.startswith(str(INCLUDES)):
            return match[0].removeprefix(f"{WORKING_FOLDER}/").removeprefix("./")
    return ""
