"""New results against old ones, case by case. docs/ci.md explains the rule."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from ..core.errors import Exit
from ..core.not_run import Kind
from ..core.observation import Verdict
from ..core.text import count
from .reading import described, is_case, number_in
from .records import Record

SMALLEST_CHANGE_US = 0.3
"""Device events cannot tell times that are closer than this apart."""
MOST_LISTED = 50

_MEDIAN_ERROR_PER_SPREAD = 1.85
"""For n normal samples the median's standard error is 1.25 sigma / sqrt(n), and the spread is 0.675 sigma."""
_DRIFT_PER_SPREAD = 0.5
"""The least noise that is assumed: many samples pin down one run's median, but not the drift between runs."""
_FEWEST_SAMPLES = 3
_UNKNOWN_NOISE = 0.1
"""For a time from fewer samples than that, and the least for an emulated time."""
_SAFETY_SHARE = 0.25
"""A change counts as none only if it stays inside the tolerance by this share of the noise margin."""


class Outcome(StrEnum):
    """In the order in which they are listed."""

    NEWLY_WRONG = "newly wrong"
    NO_LONGER_RUNS = "no longer runs"
    SLOWER = "slower"
    STILL_WRONG = "still wrong"
    MISSING = "missing"
    UNCLEAR = "unclear"
    OTHER_DEVICE = "other device"
    FASTER = "faster"
    FIXED = "fixed"
    NEW = "new"
    UNTIMED = "untimed"
    SAME = "same"


_EXITS = {Outcome.NEWLY_WRONG: Exit.WRONG, Outcome.NO_LONGER_RUNS: Exit.COULD_NOT_RUN, Outcome.SLOWER: Exit.SLOWER}
_ONLY_COUNTED = (Outcome.UNTIMED, Outcome.SAME)


@dataclass(frozen=True, slots=True)
class Measurement:
    """The part of a record that is compared."""

    description: str
    kernel: str
    verdict: Verdict
    device: str
    time_us: float | None
    noise: float
    """The standard error of the time, as a share of the time."""

    @classmethod
    def of(cls, record: Record) -> "Measurement":
        timing = record.get("timing")
        cache = timing.get("cache") if isinstance(timing, dict) else None
        backend = record["device"].partition(":")[0]
        model = record.get("device_model") or "unknown"
        device = f"{backend} ({model}, warm)" if cache == "warm" else f"{backend} ({model})"

        samples = number_in(timing, "samples") or 0
        noise = _UNKNOWN_NOISE
        if samples >= _FEWEST_SAMPLES:
            spread = number_in(timing, "spread") or 0
            noise = spread * max(_MEDIAN_ERROR_PER_SPREAD / math.sqrt(samples), _DRIFT_PER_SPREAD)
        if cache == "emulated":
            noise = max(noise, _UNKNOWN_NOISE)
        time_us = number_in(record, "time_us")
        return cls(described(record), record["kernel"], Verdict(record["verdict"]), device, time_us, noise)


@dataclass(frozen=True)
class Difference:
    id: str
    description: str
    outcome: Outcome
    old: Measurement | None
    new: Measurement | None

    @property
    def ratio(self) -> float | None:
        """The new time over the old, where they were compared."""
        if self.old and self.new and self.old.time_us and self.new.time_us and self.outcome is not Outcome.OTHER_DEVICE:
            return self.new.time_us / self.old.time_us
        return None

    def record(self) -> Record:
        return {
            "id": self.id,
            "case": self.description,
            "outcome": self.outcome.value,
            "ratio": self.ratio,
            "old_verdict": self.old.verdict.value if self.old else None,
            "new_verdict": self.new.verdict.value if self.new else None,
            "old_time_us": self.old.time_us if self.old else None,
            "new_time_us": self.new.time_us if self.new else None,
        }

    def __str__(self) -> str:
        old, new = self.old, self.new
        if not (old and new):
            return f"{self.outcome}: {self.description}"
        if self.outcome is Outcome.OTHER_DEVICE:
            change = f"{old.device}, then {new.device}"
        elif self.ratio:
            change = f"{old.time_us:,.1f} -> {new.time_us:,.1f} µs ({self.ratio - 1:+.0%})"
        else:
            change = f"{old.verdict} -> {new.verdict}"
        if old.kernel != new.kernel:
            change += f", against {old.kernel}"
        return f"{self.outcome}: {new.description}: {change}"


def _solved_problem(record: Record) -> str | None:
    """Returns a key for the record's problem if one built-in solution ran it as it stands, and otherwise None."""
    words = str(record.get("repro")).split()
    if "--solution" not in words or "--header" in words or "check" in record or not record.get("problem"):
        return None
    return json.dumps([record.get("op"), record["problem"], record.get("step")], sort_keys=True)


class Comparison:
    def __init__(self, old: Iterable[Record], tolerance: float, *, across_devices: bool) -> None:
        self._old: dict[str, Measurement] = {}
        self._old_solutions: dict[str, set[str]] = defaultdict(set)
        """For each problem, the ids of the old cases that ran a built-in solution on it."""
        for record in filter(is_case, old):
            self._old[record["id"]] = Measurement.of(record)
            if problem := _solved_problem(record):
                self._old_solutions[problem].add(record["id"])
        self._other_solutions: dict[str, dict[str, Measurement]] = defaultdict(dict)
        """For each problem that had one old solution, the new cases that ran another, by id."""
        self._unmatched = dict(self._old)
        self._log_tolerance = math.log1p(tolerance)
        self._across_devices = across_devices
        self.totals: Counter[Outcome] = Counter()
        self._listed: dict[Outcome, list[Difference]] = defaultdict(list)
        self._device_pairs: dict[tuple[str, str], None] = {}
        self._kernels_not_run: set[str] = set()

    def add(self, record: Record) -> Difference | None:
        """Returns how a new record differs from the old one.

        Returns None for the record of a skip or an error, and for one that is left for `close`.
        """
        if not is_case(record):
            if record["not_run"] == Kind.KERNEL:
                self._kernels_not_run.add(record["kernel"])
            return None
        new = Measurement.of(record)
        if record["id"] not in self._old:
            problem = _solved_problem(record)
            if problem and len(self._old_solutions.get(problem, ())) == 1:
                self._other_solutions[problem][record["id"]] = new
                return None
        return self._compare(record["id"], record["id"], new)

    def _compare(self, old_id: str, new_id: str, new: Measurement) -> Difference:
        old = self._old.get(old_id)
        self._unmatched.pop(old_id, None)
        if old and old.device != new.device and old.time_us and new.time_us:
            self._device_pairs[old.device, new.device] = None
        description = old.description if old and old_id == new_id else new.description
        return self._count(Difference(new_id, description, self._outcome(old, new), old, new))

    def close(self) -> list[Difference]:
        """Returns the cases whose solution has changed, and the old cases that did not come again.

        Which solution is the best can change between versions, and with it a case's id. So where each side ran just
        one solution on a problem, the two are compared whatever their names.
        """
        differences = []
        for problem, others in self._other_solutions.items():
            (old_id,) = self._old_solutions[problem]
            is_replaced = len(others) == 1 and old_id in self._unmatched
            for id, new in others.items():
                differences.append(self._compare(old_id if is_replaced else id, id, new))
        self._other_solutions.clear()
        for id, old in self._unmatched.items():
            has_stopped = old.verdict is Verdict.PASS and old.kernel in self._kernels_not_run
            outcome = Outcome.NO_LONGER_RUNS if has_stopped else Outcome.MISSING
            differences.append(self._count(Difference(id, old.description, outcome, old, None)))
        self._unmatched = {}
        return differences

    @property
    def exit(self) -> Exit:
        codes = [code for outcome, code in _EXITS.items() if self.totals[outcome]]
        if not self._has_common_case:  # Nothing was compared, and that must not pass for good news.
            codes.append(Exit.COULD_NOT_RUN)
        return Exit.combine(codes)

    def lines(self) -> Iterator[str]:
        for outcome in Outcome:
            if outcome not in _ONLY_COUNTED:
                yield from map(str, self._listed[outcome])
                if self.totals[outcome] > MOST_LISTED:
                    yield f"{outcome}: and {self.totals[outcome] - MOST_LISTED:,} more"
        for old, new in self._device_pairs:
            how = "were compared all the same" if self._across_devices else "are compared only with --across-devices"
            yield f"Times from different devices, {old} and {new}, {how}."
        if not self._has_common_case:
            yield "The two have no case in common."
        totals = ", ".join(f"{self.totals[outcome]:,} {outcome}" for outcome in Outcome if self.totals[outcome])
        yield f"Compared {count(self.totals.total(), 'case')}: {totals}"

    @property
    def _has_common_case(self) -> bool:
        return self.totals.total() > self.totals[Outcome.MISSING] + self.totals[Outcome.NEW]

    def _count(self, difference: Difference) -> Difference:
        self.totals[difference.outcome] += 1
        if self.totals[difference.outcome] <= MOST_LISTED:
            self._listed[difference.outcome].append(difference)
        return difference

    def _outcome(self, old: Measurement | None, new: Measurement) -> Outcome:
        if new.verdict.blames_kernel:
            return Outcome.STILL_WRONG if old and old.verdict.blames_kernel else Outcome.NEWLY_WRONG
        if old is None:
            return Outcome.NEW
        if old.verdict.blames_kernel and new.verdict is Verdict.PASS:
            return Outcome.FIXED
        if old.verdict is Verdict.PASS and new.verdict in (Verdict.ERROR, Verdict.UNSUPPORTED):
            return Outcome.NO_LONGER_RUNS
        if not (old.time_us and new.time_us):
            return Outcome.UNTIMED
        if old.device != new.device and not self._across_devices:
            return Outcome.OTHER_DEVICE
        if abs(new.time_us - old.time_us) <= SMALLEST_CHANGE_US:
            return Outcome.SAME
        # Logarithms make twice as slow and twice as fast changes of one size.
        change = abs(math.log(new.time_us / old.time_us))
        noise_margin = math.log1p(2 * math.hypot(old.noise, new.noise))
        if change <= self._log_tolerance - _SAFETY_SHARE * noise_margin:
            return Outcome.SAME
        if change <= max(self._log_tolerance, noise_margin):
            return Outcome.UNCLEAR
        return Outcome.SLOWER if new.time_us > old.time_us else Outcome.FASTER
