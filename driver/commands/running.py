"""What the operator commands and `sweep` share: from requests and flags to reported results."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..core.case import Case, Options
from ..core.errors import InputError
from ..core.problem import Problem
from ..core.request import Foreign, Request
from ..core.result import Result
from ..core.target import Target
from ..engine.launcher import all_threads
from ..engine.runner import Pool, Runner
from ..engine.selection import Choice, Selection
from ..engine.sweep import Sweep
from ..engine.targets import find_devices, find_targets
from ..output.comparison import Comparison
from ..output.launches import describe_launches, describe_refusals
from ..output.reading import Earlier, read_records
from ..output.records import record
from .options import run_options
from .reporting import Reporter, warn

Requests = Callable[[Callable[[type[Problem]], Selection]], Iterable[Request]]
"""Makes the requests, given a way to learn which kernels are chosen for an operator."""


@contextlib.contextmanager
def one_device(reporter: Reporter) -> Iterator[tuple[Runner, list[Target]]]:
    with Runner(reporter.progress.follow) as runner:
        yield runner, find_targets(runner, reporter.flags["device"], reporter.flags["wave"], reporter.flags["arch"])


def run_requests(reporter: Reporter, requests: Requests, total: int, data_sets: Sequence[str], *, mixed: bool) -> None:
    """`mixed` says that they may be for several operators."""
    flags, comparison = reporter.flags, None
    options, device = _options(flags, data_sets), _device(flags)
    if flags["baseline"]:  # It is read first, for an output may well replace it.
        old = read_records(flags["baseline"], warn)
        comparison = Comparison(old, flags["tolerance"], across_devices=flags["across_devices"])
    earlier = _earlier(reporter) if flags["resume"] else None
    with _pool(reporter, device) as pool:
        planner = _Planner(reporter, find_devices(pool, device, flags["wave"], flags["arch"]), options, total, mixed)
        recall = Result.unrun if flags["dry_run"] else earlier.recall if earlier else lambda case: None
        sweep = Sweep(pool, recall, lambda what: reporter.progress.task(what, planner.fraction))
        with contextlib.closing(sweep.run(planner.problems(requests))) as problems:
            for results in problems:
                reporter.add(results)
                if comparison:
                    for result in results:
                        comparison.add(record(result))
                if flags["fail_fast"] and any(map(reporter.exit_of, results)):
                    reporter.last_words.append("Stopped at the first failure, as --fail-fast asks.")
                    break
    if comparison and reporter.tally:
        comparison.close()
        reporter.last_words += comparison.lines()
        reporter.note_exit(comparison.exit)


def _options(flags: Mapping[str, Any], data_sets: Sequence[str]) -> Options:
    if flags["save"] and flags["cluster"] not in (None, "local"):
        raise InputError("--save would write on the cluster's machines; run the case's repro here instead")
    return run_options(
        flags,
        data_sets,
        verify=bool(flags["verify"]),
        time=bool(flags["time"]) and not flags["sanitize"],
        iterations=flags["iter"],
        warm=flags["warm"],
        sanitize=flags["sanitize"],
        threads=max(all_threads() // flags["jobs"], 1) if flags["jobs"] > 1 else None,
        shares_device=flags["jobs"] > 1 or bool(flags["cluster"]),
    )


def _device(flags: Mapping[str, Any]) -> str:
    if flags["sanitize"] and flags["device"].lower() not in ("auto", "cpu"):
        raise InputError("--sanitize needs --device cpu")
    return "cpu" if flags["sanitize"] else flags["device"]


def _earlier(reporter: Reporter) -> Earlier:
    paths = [path for path in dict.fromkeys(reporter.flags["output"]) if path.suffix.lower() == ".jsonl"]
    if len(paths) != 1 or reporter.flags["dry_run"]:
        raise InputError("--resume continues one file, so it needs one --output FILE.jsonl, and no --dry-run")
    reporter.continued = paths[0]
    return Earlier(paths[0], warn)


def _pool(reporter: Reporter, device: str) -> contextlib.AbstractContextManager[Pool]:
    flags, devices = reporter.flags, device.count(",") + 1
    if not flags["cluster"]:
        return Runner(reporter.progress.follow, max(flags["jobs"] // devices, 1), devices)
    from ..engine.cluster import Cluster

    return Cluster(flags["cluster"], flags["jobs"])


class _Planner:
    """Chooses kernels for one request after another, and deals the requests out to the devices."""

    def __init__(
        self, reporter: Reporter, devices: Sequence[Sequence[Target]], options: Options, total: int, mixed: bool
    ) -> None:
        self.reporter, self.flags, self.devices = reporter, reporter.flags, devices
        self.options, self.total = options, total
        self.fraction: float | None = None
        flags = self.flags
        choice = Choice(flags["kernel"], flags["solution"], flags["header"], flags["include_dirs"], flags["explain"])
        self.selection = cache(lambda operator, device=0: choice.selection(operator, devices[device], mixed=mixed))

    def problems(self, requests: Requests) -> Iterator[list[Case]]:
        first, step = self.flags["shard"]
        for turn, request in enumerate(itertools.islice(requests(self.selection), first - 1, None, step)):
            self.fraction = turn * step / self.total if self.total > 1 else None
            device = turn % len(self.devices)
            if issubclass(request.operator, Foreign):
                foreign = request.operator.from_fields(request.said)
                case = Case(foreign, None, self.devices[device][0], self.options, refusal=foreign.needs)
                yield [replace(case, calls=request.calls, own_repro=request.repro)]
                continue
            for selection, said in self.selection(request.operator, device).each_direction(request.said):
                try:
                    yield self._cases(selection, said, request.calls)
                except InputError as error:  # One point of a grid can be impossible while the rest are not.
                    self.reporter.fail(error)

    def _cases(self, selection: Selection, said: Mapping[str, Any], calls: int) -> list[Case]:
        cases, refused = selection.cases(said, self.options)
        if self.flags["explain"]:
            self.reporter.note(describe_refusals(refused), with_tables=True)
        if self.flags["verbose"]:
            self.reporter.note(line for case in cases for line in describe_launches(case))
        return cases if calls == 1 else [replace(case, calls=calls) for case in cases]
