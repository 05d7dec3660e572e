"""Choosing from a battery what fits the time: which cases, and how many data sets for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.case import Case, Options
from ...core.plan import Program
from ...core.text import count
from ...subjects.kernel.binding import make_case
from ..run.bench import all_buffers
from ..run.memory import host_bytes
from ..run.placement import is_sparse
from .battery import Battery, Entry
from .costs import CASE_SECONDS, COMPILE_SECONDS, CostModel

PLAIN_SECONDS = {"sizes": 1.9, "edges": 0.7, "aimed": 2.2, "random": 0.5, "long": 1.3, "huge": 0.0}
SANITIZED_SECONDS = {"sizes": 0.5, "edges": 0.3, "aimed": 1.1, "random": 0.3, "long": 0.4}
"""Estimated seconds on one core, for each group of the battery."""
PROMISED_SECONDS = 4.0
"""Beyond a group's share, for all its cases that the manual promises, such as a size past 8,192."""
MAX_CASE_BYTES = 2**29
_MOST_COMPILATIONS = 6
_LARGE_SECONDS = 0.3


@dataclass
class _Candidate:
    entry: Entry
    case: Case
    seconds: float
    data: Sequence[str]
    """In the order in which they are wanted."""
    trials: int = 1

    def final(self) -> Case:
        """Small cases run side by side, a thread each. The few large ones come last, and would leave cores idle."""
        threads = None if self.seconds > _LARGE_SECONDS else self.case.options.threads
        options = replace(self.case.options, data=tuple(self.data[: self.trials]), threads=threads)
        return replace(self.case, options=options)


@dataclass
class Scheduler:
    model: CostModel
    options: Options
    rng: np.random.Generator
    unlaunchable: list[str] = field(default_factory=list)
    unkept: dict[str, None] = field(default_factory=dict)
    """The promises that could not be kept."""
    too_costly: int = 0
    _programs: set[Program] = field(default_factory=set)

    def choose(
        self, batteries: Sequence[Battery], entries: Iterable[Entry], *, sanitize: bool, scale: float = 1
    ) -> list[Case]:
        """Each entry goes to one of the batteries, which differ in wave size. The cheapest cases come first."""
        shares = SANITIZED_SECONDS if sanitize else PLAIN_SECONDS
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            groups[entry.group].append(entry)
        seen: set[object] = set()
        chosen: list[_Candidate] = []
        for group, share in shares.items():
            shuffled = [groups[group][at] for at in self.rng.permutation(len(groups[group]))]
            candidates: Iterable[_Candidate] = self._candidates(batteries, shuffled, sanitize, seen, share * scale)
            if group == "long":
                candidates = sorted(candidates, key=lambda candidate: (not candidate.entry.promise, candidate.seconds))
            chosen += self._afford(candidates, share * scale, sanitize, scale)
        chosen.sort(key=lambda candidate: candidate.seconds)
        return [each.final() for each in chosen]

    def notes(self) -> list[str]:
        notes = [*self.unkept]
        if reasons := self.unlaunchable:
            notes.append(f"{count(len(reasons), 'case')} that cannot be launched, as when {reasons[0]}")
        if self.too_costly:
            notes.append(f"{count(self.too_costly, 'case')} too slow for the time allowed (see --thorough)")
        return notes

    def _candidates(
        self, batteries: Sequence[Battery], entries: Sequence[Entry], sanitize: bool, seen: set[object], budget: float
    ) -> Iterator[_Candidate]:
        for entry in sorted(entries, key=lambda entry: not entry.promise):
            battery = batteries[int(self.rng.integers(len(batteries)))]
            candidate = self._candidate(battery, entry, sanitize)
            fair = budget / 10 if entry.promise or entry.group == "long" else 1.3 * budget / len(entries)
            if candidate and entry.keep and candidate.seconds > max(fair, 2 * CASE_SECONDS):
                cheaper = self._candidate(battery, entry.cheaper(type(battery.base)), sanitize)
                candidate = cheaper if cheaper and cheaper.seconds < candidate.seconds * 0.8 else candidate
            if candidate and (key := (candidate.case.problem, candidate.case.target)) not in seen:
                seen.add(key)
                yield candidate

    def _candidate(self, battery: Battery, entry: Entry, sanitize: bool) -> _Candidate | None:
        problem = battery.problem(entry)
        if problem is None or (sanitize and any(map(is_sparse, problem.buffers()))):
            return None
        side = self.options.page_align
        if side == "both":
            side = "none" if sanitize else ("both", "both", "end", "front", "none")[int(self.rng.integers(5))]
        case = make_case(battery.kernel, problem, replace(self.options, sanitize=sanitize, page_align=side))
        if case.plan is None:
            self.unlaunchable += [case.refusal] * (not sanitize)
            return None
        usable = problem.usable_data(replace(case.plan.contract, strict=self.options.strict))
        if set(self.options.data) - {"all"}:
            usable = tuple(name for name in usable if name in self.options.data)
        # Cases that can afford only a few data sets take them in turn, but a large one starts with the sharpest.
        first = (*entry.wish.data, *(problem.default_data()[:1] if entry.group in ("long", "huge") else ()))
        shuffled = [usable[at] for at in self.rng.permutation(len(usable))]
        data = [name for name in dict.fromkeys([*first, *shuffled]) if name in usable]
        return _Candidate(entry, case, self.model.trial_seconds(case), data) if data else None

    def _afford(
        self, candidates: Iterable[_Candidate], budget: float, sanitize: bool, scale: float
    ) -> list[_Candidate]:
        taken, left, promised = [], budget, PROMISED_SECONDS * max(scale, 1)
        for candidate in candidates:
            case, promise = candidate.case, "" if sanitize else candidate.entry.promise
            assert case.plan
            is_huge = candidate.entry.group == "huge"
            most_bytes = MAX_CASE_BYTES // 16 if sanitize else MAX_CASE_BYTES
            fits = is_huge or host_bytes(all_buffers(case.problem, case.plan), case.target) <= most_bytes
            is_new = case.plan.program not in self._programs
            price = CASE_SECONDS + candidate.seconds
            price += COMPILE_SECONDS * (is_new and len(self._programs) > _MOST_COMPILATIONS)
            if fits and (price <= min(left, budget / 3) or (promise and (is_huge or price <= promised))):
                self._programs.add(case.plan.program)
                taken.append(candidate)
                left -= min(price, budget / 20) if promise else price
                promised -= price * bool(promise)
            elif promise:
                self.unkept[f"{promise}: too slow or too large here"] = None
            elif sanitize and left < budget / 50:
                break
            else:
                self.too_costly += not sanitize
        _spend_on_data(taken, left, aimed_seconds=0 if sanitize else budget / 50)
        return taken


def _spend_on_data(taken: Sequence[_Candidate], left: float, aimed_seconds: float) -> None:
    """What is left buys further data sets, a round at a time. A cheap case always gets those it is aimed with."""
    by_price = sorted(taken, key=lambda candidate: candidate.seconds)
    for wanted in range(2, max((len(each.data) for each in taken), default=0) + 1):
        for each in by_price:
            is_aimed = wanted <= len(each.entry.wish.data) and each.seconds < aimed_seconds
            if each.trials + 1 == wanted <= len(each.data) and (is_aimed or each.seconds <= left):
                each.trials, left = wanted, left - each.seconds
