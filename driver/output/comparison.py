"""New results against old ones, case by case. docs/sweeps.md explains the rule."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..core.errors import Exit
from ..core.result import Verdict
from ..core.text import count
from .reading import Record, described, number_in

RESOLUTION_US = 0.3
"""Device events cannot tell times that are closer than this apart."""
MOST_LISTED = 50

_EXITS = {"newly wrong": Exit.WRONG, "no longer runs": Exit.COULD_NOT_RUN, "slower": Exit.SLOWER}
OUTCOMES = (*_EXITS, "still wrong", "missing", "unclear", "other device", "faster", "fixed", "new", "untimed", "same")
"""In the order in which they are listed."""


@dataclass(frozen=True, slots=True)
class Seen:
    """The little of a record that is compared."""

    what: str
    verdict: Verdict
    device: str
    time_us: float | None
    noise: float
    """The standard error of the time, as a share of it."""

    @classmethod
    def of(cls, record: Record) -> "Seen":
        timing = record.get("timing")
        cache = timing.get("cache") if isinstance(timing, dict) else None
        samples, spread = number_in(timing, "samples") or 0, number_in(timing, "spread") or 0
        # Many samples pin the median down within one run, but not the drift from one run to the next.
        noise = spread * max(1.85 / math.sqrt(samples), 0.5) if samples >= 3 else 0.1
        name = record["device"].partition(":")[0]
        device = f"{name} ({record.get('device_model') or 'unknown'}{', warm' * (cache == 'warm')})"
        noise = max(noise, 0.1 * (cache == "emulated"))
        return cls(described(record), Verdict(record["verdict"]), device, number_in(record, "time_us"), noise)


@dataclass(frozen=True)
class Difference:
    id: str
    outcome: str
    old: Seen | None
    new: Seen | None

    @property
    def ratio(self) -> float | None:
        """The new time over the old, where they were compared."""
        if self.old and self.new and self.old.time_us and self.new.time_us and self.outcome != "other device":
            return self.new.time_us / self.old.time_us
        return None

    def record(self) -> Record:
        sides = {"old": self.old, "new": self.new}
        return {
            "id": self.id,
            "case": next(side.what for side in sides.values() if side),
            "outcome": self.outcome,
            "ratio": self.ratio,
            **{f"{name}_verdict": side and side.verdict.value for name, side in sides.items()},
            **{f"{name}_time_us": side and side.time_us for name, side in sides.items()},
        }

    def __str__(self) -> str:
        old, new = self.old, self.new
        if not (old and new):
            return f"{self.outcome}: {self.record()['case']}"
        if self.outcome == "other device":
            return f"{self.outcome}: {new.what}: {old.device}, then {new.device}"
        times = self.ratio and f"{old.time_us:,.1f} -> {new.time_us:,.1f} µs ({self.ratio - 1:+.0%})"
        return f"{self.outcome}: {new.what}: {times or f'{old.verdict} -> {new.verdict}'}"


class Comparison:
    def __init__(self, old: Iterable[Record], tolerance: float, *, across_devices: bool) -> None:
        self._old = {record["id"]: Seen.of(record) for record in old}
        self._unmatched = dict(self._old)
        self._tolerance, self._across_devices = math.log1p(tolerance), across_devices
        self._totals: Counter[str] = Counter()
        self._listed: dict[str, list[Difference]] = defaultdict(list)
        self._other_devices: dict[tuple[str, str], None] = {}

    def add(self, record: Record) -> Difference:
        old, new = self._old.get(record["id"]), Seen.of(record)
        self._unmatched.pop(record["id"], None)
        if old and old.device != new.device and old.time_us and new.time_us:
            self._other_devices[old.device, new.device] = None
        return self._count(Difference(record["id"], self._outcome(old, new), old, new))

    def close(self) -> list[Difference]:
        """The old cases that did not come again."""
        missing, self._unmatched = self._unmatched, {}
        return [self._count(Difference(id, "missing", old, None)) for id, old in missing.items()]

    @property
    def exit(self) -> Exit:
        """With no case in common, nothing was compared, and that must not pass for good news."""
        has_common = self._totals.total() > self._totals["missing"] + self._totals["new"]
        codes = [code for outcome, code in _EXITS.items() if self._totals[outcome]]
        return Exit.combine(codes if has_common else [*codes, Exit.COULD_NOT_RUN])

    def lines(self) -> Iterator[str]:
        for outcome in OUTCOMES[:-2]:
            yield from map(str, self._listed[outcome])
            if (more := self._totals[outcome] - MOST_LISTED) > 0:
                yield f"{outcome}: and {more:,} more"
        for old, new in self._other_devices:
            how = "were compared all the same" if self._across_devices else "are compared only with --across-devices"
            yield f"Times from different devices, {old} and {new}, {how}."
        if self.exit is Exit.COULD_NOT_RUN and not self._totals["no longer runs"]:
            yield "The two have no case in common."
        totals = ", ".join(f"{self._totals[outcome]:,} {outcome}" for outcome in OUTCOMES if self._totals[outcome])
        yield f"Compared {count(self._totals.total(), 'case')}: {totals}"

    def _count(self, difference: Difference) -> Difference:
        self._totals[difference.outcome] += 1
        if self._totals[difference.outcome] <= MOST_LISTED:
            self._listed[difference.outcome].append(difference)
        return difference

    def _outcome(self, old: Seen | None, new: Seen) -> str:
        if new.verdict.blames_kernel:
            return "still wrong" if old and old.verdict.blames_kernel else "newly wrong"
        if old is None:
            return "new"
        if old.verdict.blames_kernel and new.verdict is Verdict.PASS:
            return "fixed"
        if old.verdict is Verdict.PASS and new.verdict in (Verdict.ERROR, Verdict.UNSUPPORTED):
            return "no longer runs"
        if not (old.time_us and new.time_us):
            return "untimed"
        if old.device != new.device and not self._across_devices:
            return "other device"
        change, margin = abs(math.log(new.time_us / old.time_us)), math.log1p(2 * math.hypot(old.noise, new.noise))
        if abs(new.time_us - old.time_us) <= RESOLUTION_US or change <= self._tolerance - margin / 4:
            return "same"
        if change <= max(self._tolerance, margin):
            return "unclear"
        return "slower" if new.time_us > old.time_us else "faster"
