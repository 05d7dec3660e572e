"""What the operator commands and `sweep` share: from requests and flags to reported results."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..core.case import Case
from ..core.errors import InputError
from ..core.not_run import Kind, NotRun
from ..core.operator import Operator
from ..core.options import Options
from ..core.request import Request
from ..core.result import Result
from ..core.target import Target
from ..engine.plan.naming import NamedSubjects
from ..engine.plan.planner import Planner
from ..engine.plan.targets import DeviceChoice
from ..engine.pool import verdict
from ..engine.pool.pool import Pool
from ..engine.pool.runner import Runner
from ..engine.run.bench import all_threads
from ..engine.sweep import Sweep
from ..ops import OPERATORS
from ..output.comparison import Comparison
from ..output.launches import describe_launches, describe_refusals
from ..output.reading import read_records
from ..output.records import not_run_record, record
from .failures import warn
from .options import run_options
from .reporting import Reporter

Requests = Callable[[Planner], Iterable[Request | NotRun]]
"""Makes the requests. Random ones need the planner, which knows the kernel that they must suit."""


@contextlib.contextmanager
def one_device(reporter: Reporter, options: Options, jobs: int | None = None) -> Iterator[tuple[Runner, list[Target]]]:
    """Yields a runner, and the targets of the one device that the flags name."""
    with Runner(reporter.progress.follow, jobs) as runner:
        targets = _device(reporter.flags).find_one(runner)
        reporter.describe_run(targets[0], options)
        yield runner, targets


def run_requests(reporter: Reporter, requests: Requests, total: int, operator: type[Operator] | None) -> None:
    """Runs and reports the requests. `operator` is None if they may be for several."""
    flags = reporter.flags
    options = _options(flags, operator.data_sets if operator else OPERATORS.data_sets())
    named = NamedSubjects(flags["kernel"], flags["solution"], flags["header"], flags["include_dirs"])
    comparison = None
    if flags["baseline"]:  # It is read first, since an output may replace it.
        old = read_records(flags["baseline"], warn)
        comparison = Comparison(old, flags["tolerance"], across_devices=flags["across_devices"])
    recall = _recall(reporter)
    with _pool(reporter) as pool:
        planner = Planner(
            pool,
            _device(flags),
            named,
            options,
            is_mixed=operator is None,
            explain=flags["explain"],
            dry_run=flags["dry_run"],
        )
        run = _Run(reporter, planner, comparison, total)
        run.expect(operator.op if operator else None)
        sweep = Sweep(pool, recall, run.show_task, whole_command=reporter.command)
        with contextlib.closing(sweep.run_among_others(run.problems(requests(planner)))) as outcomes:
            run.report_all(outcomes)
    if reporter.tally:
        run.finish()


class _Run:
    """Plans one request after another, and reports what comes of them."""

    def __init__(self, reporter: Reporter, planner: Planner, comparison: Comparison | None, total: int) -> None:
        self._reporter = reporter
        self._flags = reporter.flags
        self._planner = planner
        self._comparison = comparison
        self._total = total
        self._fraction: float | None = None
        self._unused: dict[str, None] = {}
        """The names of the subjects that are asked to run, and have not had a case yet."""
        reporter.describe_run(planner.devices[0][0], planner.options)

    def expect(self, op: str | None) -> None:
        for expected in self._planner.expected(op):
            if isinstance(expected, NotRun):
                self._reporter.add_not_run(expected)
            else:
                self._unused[expected] = None

    def show_task(self, what: str) -> None:
        self._reporter.progress.task(what, self._fraction)

    def problems(self, requests: Iterable[Request | NotRun]) -> Iterator[list[Case] | NotRun]:
        """Yields the cases of each problem in this shard."""
        first, step = self._flags["shard"]
        for turn, request in enumerate(itertools.islice(requests, first - 1, None, step)):
            self._fraction = turn * step / self._total if self._total > 1 else None
            if isinstance(request, NotRun):
                yield request
                continue
            for selection, part in self._planner.split_by_direction(request, turn):
                try:
                    cases, passed_over = self._planner.plan(part, selection)
                except InputError as error:  # One point of a grid can be impossible while the rest are not.
                    fields = " ".join(f"{name}={value}" for name, value in part.given.items())
                    self._reporter.fail(error, f"{part.operator.op} {fields}")
                    continue
                if self._flags["explain"]:
                    self._reporter.note(describe_refusals(passed_over), with_tables=True)
                if self._flags["verbose"]:
                    self._reporter.note(line for case in cases for line in describe_launches(case))
                yield cases

    def report_all(self, outcomes: Iterable[list[Result] | NotRun]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, NotRun):
                self._reporter.add_not_run(outcome)
                self._compare(outcome)
                has_failed = bool(self._reporter.exit_of(outcome))
            else:
                self._reporter.add(outcome)
                for result in outcome:
                    self._unused.pop(result.case.subject.name, None)
                    self._compare(result)
                has_failed = any(map(self._reporter.exit_of, outcome))
            if self._flags["fail_fast"] and has_failed:
                self._reporter.last_words.append("Stopped at the first failure, as --fail-fast asks.")
                self._unused.clear()  # They might have applied to a later problem.
                return

    def finish(self) -> None:
        """Reports the subjects that never ran, and the comparison with the baseline."""
        reporter = self._reporter
        for name in self._unused:
            reporter.add_not_run(NotRun.skipped(Kind.KERNEL, name, "it applies to none of the problems", kernel=name))
        if self._comparison:
            for item in reporter.not_run:
                self._compare(item)
            self._comparison.close()
            reporter.last_words += self._comparison.lines()
            reporter.note_exit(self._comparison.exit)

    def _compare(self, item: Result | NotRun) -> None:
        if self._comparison and isinstance(item, NotRun):
            self._comparison.add(not_run_record(item, self._planner.devices[0][0], self._planner.options))
        elif self._comparison and isinstance(item, Result):
            self._comparison.add(record(item))


def _device(flags: Mapping[str, Any]) -> DeviceChoice:
    return DeviceChoice(flags["device"], flags["wave"], flags["arch"])


def _options(flags: Mapping[str, Any], data_sets: Sequence[str]) -> Options:
    if flags["save"] and flags["cluster"] not in (None, "local"):
        raise InputError("--save would write on the cluster's machines; run the case's repro here instead")
    return run_options(
        flags,
        data_sets,
        verify=bool(flags["verify"]),
        time=bool(flags["time"]),
        iterations=flags["iter"],
        warm=flags["warm"],
        sanitize=flags["sanitize"],
        threads=max(all_threads() // flags["jobs"], 1) if flags["jobs"] > 1 else None,
        shares_device=flags["jobs"] > 1 or bool(flags["cluster"]),
    )


def _recall(reporter: Reporter) -> Callable[[Case], Result | None]:
    """Returns the function that gives the result of a case that need not run."""
    if reporter.flags["resume"]:
        return reporter.resume().recall
    if reporter.flags["dry_run"]:
        return verdict.without_running
    return lambda case: None


def _pool(reporter: Reporter) -> contextlib.AbstractContextManager[Pool]:
    flags = reporter.flags
    devices = len(flags["device"].split(","))
    if not flags["cluster"]:
        return Runner(reporter.progress.follow, max(flags["jobs"] // devices, 1), devices)
    from ..engine.pool.cluster import Cluster

    return Cluster(flags["cluster"], flags["jobs"])
