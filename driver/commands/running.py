"""What the operator commands and `sweep` share: from requests and flags to reported results."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..core.case import Case, Options
from ..core.errors import InputError
from ..core.not_run import Kind, NotRun
from ..core.operator import Operator
from ..core.request import Request
from ..core.result import Result
from ..core.target import Target
from ..engine.plan.selection import Choice, Selection
from ..engine.plan.targets import find_devices, find_targets
from ..engine.pool.runner import Pool, Runner
from ..engine.run.bench import all_threads
from ..engine.sweep import Sweep
from ..ops import OPERATORS
from ..output.comparison import Comparison
from ..output.launches import describe_launches, describe_refusals
from ..output.reading import read_records
from ..output.records import not_run_record, record
from .failures import warn
from .kernels import expected_kernels
from .options import run_options
from .reporting import Reporter

Requests = Callable[[Callable[[type[Operator]], Selection]], Iterable[Request | NotRun]]
"""Makes the requests, given a way to learn which kernels are chosen for an operator."""


@contextlib.contextmanager
def one_device(reporter: Reporter, options: Options) -> Iterator[tuple[Runner, list[Target]]]:
    flags = reporter.flags
    with Runner(reporter.progress.follow) as runner:
        targets = find_targets(runner, flags["device"], flags["wave"], flags["arch"])
        reporter.describe_run(targets[0], options)
        yield runner, targets


def run_requests(reporter: Reporter, requests: Requests, total: int, operator: type[Operator] | None) -> None:
    """Runs and reports the requests. `operator` is None if they may be for several."""
    flags = reporter.flags
    options = _options(flags, operator.data_sets if operator else OPERATORS.data_sets())
    device = _device(flags)
    comparison = None
    if flags["baseline"]:  # It is read first, since an output may replace it.
        old = read_records(flags["baseline"], warn)
        comparison = Comparison(old, flags["tolerance"], across_devices=flags["across_devices"])
    recall = _recall(reporter)
    with _pool(reporter, device) as pool:
        devices = find_devices(pool, device, flags["wave"], flags["arch"])
        reporter.describe_run(devices[0][0], options)
        op = operator.op if operator else None
        unused = dict.fromkeys(expected_kernels(flags, op, devices[0], reporter.add_not_run))
        planner = _Planner(reporter, devices, options, total, mixed=operator is None)
        sweep = Sweep(pool, recall, lambda what: reporter.progress.task(what, planner.fraction))
        with contextlib.closing(sweep.run_among_others(planner.problems(requests))) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, NotRun):
                    reporter.add_not_run(outcome)
                    if comparison:
                        comparison.add(not_run_record(outcome, devices[0][0], options))
                    has_failed = bool(reporter.exit_of(outcome))
                else:
                    reporter.add(outcome)
                    for result in outcome:
                        unused.pop(result.case.kernel_name, None)
                        if comparison:
                            comparison.add(record(result))
                    has_failed = any(map(reporter.exit_of, outcome))
                if flags["fail_fast"] and has_failed:
                    reporter.last_words.append("Stopped at the first failure, as --fail-fast asks.")
                    unused.clear()  # They might have applied to a later problem.
                    break
    if not reporter.tally:
        return
    for name in unused:
        reporter.add_not_run(NotRun.skipped(Kind.KERNEL, name, "it applies to none of the problems", kernel=name))
    if comparison:
        for item in reporter.not_run:
            comparison.add(not_run_record(item, devices[0][0], options))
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


def _recall(reporter: Reporter) -> Callable[[Case], Result | None]:
    """Returns the function that gives the result of a case that need not run."""
    if reporter.flags["resume"]:
        return reporter.resume().recall
    if reporter.flags["dry_run"]:
        return Result.unrun
    return lambda case: None


def _pool(reporter: Reporter, device: str) -> contextlib.AbstractContextManager[Pool]:
    flags = reporter.flags
    devices = len(device.split(","))
    if not flags["cluster"]:
        return Runner(reporter.progress.follow, max(flags["jobs"] // devices, 1), devices)
    from ..engine.pool.cluster import Cluster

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

    def problems(self, requests: Requests) -> Iterator[list[Case] | NotRun]:
        first, step = self.flags["shard"]
        for turn, request in enumerate(itertools.islice(requests(self.selection), first - 1, None, step)):
            self.fraction = turn * step / self.total if self.total > 1 else None
            device = turn % len(self.devices)
            if isinstance(request, NotRun):
                yield request
                continue
            for selection, said in self.selection(request.operator, device).each_direction(request.given):
                try:
                    yield self._cases(selection, said, request.calls)
                except InputError as error:  # One point of a grid can be impossible while the rest are not.
                    fields = " ".join(f"{name}={value}" for name, value in said.items())
                    self.reporter.fail(error, f"{request.operator.op} {fields}")

    def _cases(self, selection: Selection, said: Mapping[str, Any], calls: int) -> list[Case]:
        cases, refused = selection.cases(said, self.options)
        if self.flags["explain"]:
            self.reporter.note(describe_refusals(refused), with_tables=True)
        if self.flags["verbose"]:
            self.reporter.note(line for case in cases for line in describe_launches(case))
        return cases if calls == 1 else [replace(case, calls=calls) for case in cases]
