"""Choosing from a battery what fits the time: which cases, and how many data sets for each.

All times are estimates for one core. The shares are set so that a check takes about ten seconds for each type.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.case import Case
from ...core.options import Options
from ...core.plan import Program
from ...core.probe import Group, Probe
from ...core.text import count
from ...data.generators import pick
from ..run.memory import host_bytes
from ..run.placement import is_sparse
from .battery import Battery
from .costs import SECONDS_PER_CASE, SECONDS_PER_COMPILE, CostModel

PLAIN_SECONDS = {
    Group.SIZES: 1.9,
    Group.EDGES: 0.7,
    Group.AIMED: 2.2,
    Group.RANDOM: 0.5,
    Group.SPECIAL: 0.3,
    Group.LONG: 1.3,
    Group.LONGEST: 0.6,
    Group.HUGE: 0,
}
SANITIZED_SECONDS = {Group.SIZES: 0.5, Group.EDGES: 0.3, Group.AIMED: 1.1, Group.RANDOM: 0.3, Group.LONG: 0.4}
PURPOSE_SECONDS = 4.0
"""Beyond a group's share, for its probes that have a purpose, which the manual promises."""
BUILD_SECONDS = dict.fromkeys(Group, 2) | {Group.SIZES: 5, Group.EDGES: 3, Group.AIMED: 4, Group.LONG: 4}
"""For a subject that compiles as it runs, as Triton does for each block size and each alignment of an argument."""
MAX_CASE_BYTES = 2**29
MAX_SANITIZED_CASE_BYTES = 2**25

# Parts of a group's share.
_MOST_FOR_ONE_CASE = 1 / 3
_MOST_CHARGED_FOR_A_PURPOSE = 1 / 20
_FAIR_FOR_A_LONG_CASE = 1 / 10
_NEGLIGIBLE = 1 / 50

_FAIR_OVER_AVERAGE = 1.3
"""A case may cost this much more than an equal part of its group's share before a cheaper form of it is tried."""
_WORTHWHILE_SAVING = 0.8
_FREE_COMPILES = 6
"""Programs beyond these are charged for, or a template that takes each size would use up all the time."""
_SECONDS_FOR_ALL_THREADS = 0.3
"""Small cases run side by side, a thread each. The few that are larger than this come last, and get every core."""
_LONG_GROUPS = (Group.LONG, Group.LONGEST)
_PLACEMENTS = ("both", "both", "end", "front", "none")
_BUDGET_STREAM = 2


@dataclass
class _Priced:
    """A probe, made into a case."""

    probe: Probe
    case: Case
    seconds: float
    """For one data set."""
    data: Sequence[str]
    """In the order in which they are wanted."""
    trials: int = 1
    """How many of those are paid for."""

    def paid_for(self) -> Case:
        threads = None if self.seconds > _SECONDS_FOR_ALL_THREADS else self.case.options.threads
        return self.case.with_options(data=tuple(self.data[: self.trials]), threads=threads)


@dataclass
class Budget:
    model: CostModel
    options: Options
    unlaunchable: list[Case] = field(default_factory=list)
    """The cases that the subject declares that it takes, and that a limit keeps from being launched."""
    _unmet_purposes: dict[str, None] = field(default_factory=dict)
    _too_costly: int = 0
    _programs: set[Program | None] = field(default_factory=set)
    _builds: set[str] = field(default_factory=set)
    _build_seconds: dict[Group, float] = field(default_factory=lambda: defaultdict(float))

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng([self.options.seed, _BUDGET_STREAM])

    def choose(
        self, batteries: Sequence[Battery], probes: Iterable[Probe], *, sanitize: bool, scale: float = 1
    ) -> list[Case]:
        """Returns the cases to run, the cheapest first. `scale` multiplies the time.

        The batteries differ in wave size, and each probe goes to one of them.
        """
        groups: dict[Group, list[Probe]] = defaultdict(list)
        for probe in probes:
            groups[probe.group].append(probe)
        seen: set[object] = set()
        chosen: list[_Priced] = []
        for group, seconds in (SANITIZED_SECONDS if sanitize else PLAIN_SECONDS).items():
            share = seconds * scale
            shuffled = [groups[group][at] for at in self._rng.permutation(len(groups[group]))]
            offers: Iterable[_Priced] = self._price_all(batteries, shuffled, sanitize, seen, share)
            if group in _LONG_GROUPS:
                offers = sorted(offers, key=lambda offer: (not offer.probe.purpose, offer.seconds))
            chosen += self._buy(offers, share, sanitize, scale)
        chosen.sort(key=lambda offer: offer.seconds)
        return [offer.paid_for() for offer in chosen]

    def notes(self) -> list[str]:
        """Returns what a report must say was left out."""
        notes = [f"{purpose}: too slow or too large here" for purpose in self._unmet_purposes]
        if self.unlaunchable:
            cases = count(len(self.unlaunchable), "case")
            notes.append(f"{cases} that cannot be launched, as when {self.unlaunchable[0].refusal}")
        if self._too_costly:
            notes.append(f"{count(self._too_costly, 'case')} too slow for the time allowed (see --thorough)")
        return notes

    def _price_all(
        self, batteries: Sequence[Battery], probes: Sequence[Probe], sanitize: bool, seen: set[object], share: float
    ) -> Iterator[_Priced]:
        """Yields the distinct cases of one group, those with a purpose first."""
        for probe in sorted(probes, key=lambda probe: not probe.purpose):
            battery = pick(self._rng, batteries)
            offer = self._price(battery, probe, sanitize)
            if offer is None:
                continue
            if probe.purpose or probe.group in _LONG_GROUPS:
                fair_seconds = share * _FAIR_FOR_A_LONG_CASE
            else:
                fair_seconds = _FAIR_OVER_AVERAGE * share / len(probes)
            is_about_one_size = probe.focus and probe.group is not Group.AIMED
            if is_about_one_size and offer.seconds > max(fair_seconds, 2 * SECONDS_PER_CASE):
                cheaper = self._price(battery, battery.cheaper(probe), sanitize)
                if cheaper and cheaper.seconds < offer.seconds * _WORTHWHILE_SAVING:
                    offer = cheaper
            key = (offer.case.problem, offer.case.target, repr(probe.planted))
            if key not in seen:
                seen.add(key)
                yield offer

    def _price(self, battery: Battery, probe: Probe, sanitize: bool) -> _Priced | None:
        problem = battery.problem(probe)
        if problem is None or (sanitize and any(map(is_sparse, problem.buffers()))):
            return None
        page_align = self.options.page_align
        if page_align == "both":
            page_align = "none" if sanitize else pick(self._rng, _PLACEMENTS)
        options = replace(self.options, sanitize=sanitize, page_align=page_align, planted=probe.planted)
        case = Case.of(problem, battery.subject, options)
        if case.plan is None:
            if not sanitize:
                self.unlaunchable.append(case)
            return None

        usable = _allowed_data(case)
        # Cases that can afford only a few data sets take them in turn, but a large one starts with the sharpest.
        first = list(probe.data)
        if probe.group in (*_LONG_GROUPS, Group.HUGE):
            first.append(problem.default_data()[0])
        shuffled = [usable[at] for at in self._rng.permutation(len(usable))]
        data = [name for name in dict.fromkeys(first + shuffled) if name in usable]
        if probe.planted:
            is_defined = repr(probe.planted[0]) in map(repr, problem.special_values(case.plan.contract))
            data = [name for name in data if is_defined and name == problem.default_data()[-1]]
        return _Priced(probe, case, self.model.trial_seconds(case), data) if data else None

    def _buy(self, offers: Iterable[_Priced], share: float, sanitize: bool, scale: float) -> list[_Priced]:
        """Returns the offers that one group's share pays for, taken in order."""
        bought = []
        left = share
        left_for_purposes = PURPOSE_SECONDS * max(scale, 1)
        for offer in offers:
            case = offer.case
            assert case.plan
            purpose = offer.probe.purpose
            if sanitize:
                purpose = f"{purpose}, under the sanitizer" if offer.probe.needs_sanitizer else ""
            is_huge = offer.probe.group is Group.HUGE
            most_bytes = MAX_SANITIZED_CASE_BYTES if sanitize else MAX_CASE_BYTES
            fits = is_huge or host_bytes(case.plan.buffers(case.problem), case.target) <= most_bytes
            price = SECONDS_PER_CASE + offer.seconds
            if case.plan.program not in self._programs and len(self._programs) > _FREE_COMPILES:
                price += SECONDS_PER_COMPILE
            is_affordable = price <= min(left, share * _MOST_FOR_ONE_CASE)
            if purpose:
                is_affordable = is_affordable or is_huge or price <= left_for_purposes

            if fits and is_affordable and self._pays_for_builds(offer, scale):
                self._programs.add(case.plan.program)
                bought.append(offer)
                if purpose:
                    left -= min(price, share * _MOST_CHARGED_FOR_A_PURPOSE)
                    left_for_purposes -= price
                else:
                    left -= price
            elif purpose:
                self._unmet_purposes[purpose] = None
            elif not sanitize:
                self._too_costly += 1
            elif left < share * _NEGLIGIBLE:
                break
        _buy_data_sets(bought, left, free_seconds=0 if sanitize else share * _NEGLIGIBLE)
        return bought

    def _pays_for_builds(self, offer: _Priced, scale: float) -> bool:
        """Returns whether the group can afford the case's new builds. One with a purpose may go twice as far."""
        assert offer.case.plan
        new = {name: seconds for name, seconds in offer.case.plan.builds if name not in self._builds}
        group = offer.probe.group
        if new and self._build_seconds[group] >= BUILD_SECONDS[group] * scale * (2 if offer.probe.purpose else 1):
            return False
        self._builds.update(new)
        self._build_seconds[group] += sum(new.values())
        return True


def usable_data(case: Case) -> tuple[str, ...]:
    """Returns the data sets that suit a case and that its options allow, the sharpest first."""
    if case.plan is None:
        return ()
    usable = _allowed_data(case)
    return tuple(name for name in dict.fromkeys((*case.problem.default_data(), *usable)) if name in usable)


def _allowed_data(case: Case) -> tuple[str, ...]:
    """Returns the usable data sets that --data leaves, in the operator's order."""
    if set(case.options.data) - {"all"}:
        return tuple(name for name in case.usable_data() if name in case.options.data)
    return case.usable_data()


def _buy_data_sets(bought: Sequence[_Priced], left: float, free_seconds: float) -> None:
    """Spends what is left on further data sets, a round at a time.

    A case that is cheaper than `free_seconds` always gets the data sets that its probe names.
    """
    by_price = sorted(bought, key=lambda offer: offer.seconds)
    most_data_sets = max((len(offer.data) for offer in bought), default=0)
    for wanted in range(2, most_data_sets + 1):
        for offer in by_price:
            if offer.trials != wanted - 1 or wanted > len(offer.data):
                continue
            is_free = wanted <= len(offer.probe.data) and offer.seconds < free_seconds
            if is_free or offer.seconds <= left:
                offer.trials = wanted
                left -= offer.seconds
