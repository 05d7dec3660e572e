"""Choosing from a battery what fits the time: which cases, and how many data sets for each."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.case import Case, Options
from ..core.plan import Program
from ..core.text import count
from .battery import Battery, Entry
from .binding import make_case
from .costs import COMPILE_SECONDS, CostModel
from .execute import all_buffers
from .memory import host_bytes

PLAIN_SECONDS = {"sizes": 1.1, "edges": 0.6, "aimed": 1.5, "random": 0.4, "long": 1.2, "huge": 0.0}
SANITIZED_SECONDS = {"sizes": 0.3, "edges": 0.2, "aimed": 0.7, "random": 0.2, "long": 0.3}
"""Estimated seconds on one core, for each group of the battery."""
PROMISED_SECONDS = 2.5
"""The most for one case that the manual promises, such as a size past 8,192."""
MAX_CASE_BYTES = 2**29
_MOST_COMPILATIONS = 6


@dataclass
class _Candidate:
    entry: Entry
    case: Case
    seconds: float
    data: Sequence[str]
    """In the order in which they are wanted."""
    trials: int = 1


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
            candidates: Iterable[_Candidate] = self._candidates(batteries, shuffled, sanitize, seen)
            if group == "long":
                candidates = sorted(candidates, key=lambda candidate: candidate.seconds)
            chosen += self._afford(candidates, share * scale, sanitize)
        chosen.sort(key=lambda candidate: candidate.seconds)
        return [
            replace(each.case, options=replace(each.case.options, data=tuple(each.data[: each.trials])))
            for each in chosen
        ]

    def notes(self) -> list[str]:
        notes = [*self.unkept]
        notes += [
            f"{count(len(self.unlaunchable), 'case')} that cannot be launched, as when {why}"
            for why in self.unlaunchable[:1]
        ]
        return notes + [f"{count(self.too_costly, 'case')} too slow for the time allowed (see --thorough)"] * bool(
            self.too_costly
        )

    def _candidates(
        self, batteries: Sequence[Battery], entries: Sequence[Entry], sanitize: bool, seen: set[object]
    ) -> Iterator[_Candidate]:
        for entry in sorted(entries, key=lambda entry: not entry.promise):
            battery = batteries[int(self.rng.integers(len(batteries)))]
            problem = battery.problem(entry)
            if problem is None or (problem, battery.kernel.target) in seen:
                continue
            seen.add((problem, battery.kernel.target))
            side = self.options.page_align
            if side == "both":
                side = "none" if sanitize else ("both", "both", "end", "front", "none")[int(self.rng.integers(5))]
            case = make_case(battery.kernel, problem, replace(self.options, sanitize=sanitize, page_align=side))
            if case.plan is None:
                self.unlaunchable += [case.refusal] * (not sanitize)
                continue
            usable = problem.usable_data(replace(case.plan.contract, strict=self.options.strict))
            usable = (
                tuple(name for name in usable if name in self.options.data)
                if set(self.options.data) - {"all"}
                else usable
            )
            # Cases that can afford only a few data sets take them in turn, but a large one starts with the sharpest.
            first = (*entry.wish.data, *(problem.default_data()[:1] if entry.group in ("long", "huge") else ()))
            data = [name for name in dict.fromkeys([*first, *self.rng.permutation(usable).tolist()]) if name in usable]
            if data:
                yield _Candidate(entry, case, self.model.trial_seconds(case), data)

    def _afford(self, candidates: Iterable[_Candidate], budget: float, sanitize: bool) -> list[_Candidate]:
        taken, left = [], budget
        for candidate in candidates:
            case, promise = candidate.case, "" if sanitize else candidate.entry.promise
            assert case.plan
            is_huge = candidate.entry.group == "huge"
            fits = is_huge or host_bytes(all_buffers(case.problem, case.plan), case.target) <= MAX_CASE_BYTES / (
                16 if sanitize else 1
            )
            is_new = case.plan.program not in self._programs
            price = candidate.seconds + COMPILE_SECONDS * (is_new and len(self._programs) > _MOST_COMPILATIONS)
            if fits and (price <= min(left, budget / 3) or (promise and (is_huge or price <= PROMISED_SECONDS))):
                self._programs.add(case.plan.program)
                taken.append(candidate)
                left -= min(price, budget / 20) if promise else price
            elif promise:
                self.unkept[f"{promise}: too slow or too large here"] = None
            elif sanitize and left < budget / 50:
                break
            else:
                self.too_costly += not sanitize
        # What is left buys further data sets, a round at a time and for the cheapest first.
        by_price = sorted(taken, key=lambda candidate: candidate.seconds)
        for wanted, candidate in itertools.product(
            range(2, max((len(each.data) for each in taken), default=0) + 1), by_price
        ):
            is_aimed = wanted <= len(candidate.entry.wish.data) and candidate.seconds < budget / 50 and not sanitize
            if (
                candidate.trials == wanted - 1
                and wanted <= len(candidate.data)
                and (is_aimed or candidate.seconds <= left)
            ):
                candidate.trials, left = wanted, left - candidate.seconds
        return taken
