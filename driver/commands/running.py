"""What the operator commands and `sweep` share: from requests and flags to reported results."""

import contextlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.case import Case
from ..core.errors import Exit, InputError
from ..core.not_run import Kind, NotRun
from ..core.observation import Verdict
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
from ..output.profile import Profile
from ..output.reading import read_records
from ..output.records import not_run_record, record
from .failures import warn
from .options import run_options
from .reporting import Reporter
from .skipping import Skips, Why, why_skipped

Requests = Callable[[Planner], Iterable[Request | NotRun]]
"""Makes the requests. Random ones need the planner, which knows the kernel that they must suit."""
_NO_CHECK = "This is no full check: 'hipdriver check' also tries other shapes, special values and races."


@contextlib.contextmanager
def one_device(reporter: Reporter, options: Options, jobs: int | None = None) -> Iterator[tuple[Runner, list[Target]]]:
    """Yields a runner, and the targets of the one device that the flags name."""
    with Runner(reporter.progress.follow, jobs) as runner:
        targets = _device(reporter.flags).find_one(runner)
        reporter.describe_run(targets[0], options)
        yield runner, targets


def run_requests(
    reporter: Reporter, requests: Requests, total: int, operator: type[Operator] | None, profile: Profile | None = None
) -> None:
    """Runs and reports the requests. `operator` is None if they may be for several."""
    flags = reporter.flags
    options = _options(flags, operator)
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
        run = _Run(reporter, planner, comparison, total, profile or Profile())
        run.expect(operator.op if operator else None)
        sweep = Sweep(pool, recall, run.show_task, whole_command=reporter.command)
        try:
            with contextlib.closing(sweep.run_among_others(run.problems(requests(planner)))) as outcomes:
                run.report_all(outcomes)
        finally:
            run.report_skips()
    if reporter.tally:
        run.finish()


class _Run:
    """Plans one request after another, and reports what comes of them."""

    def __init__(
        self, reporter: Reporter, planner: Planner, comparison: Comparison | None, total: int, profile: Profile
    ) -> None:
        self._reporter = reporter
        self._flags = reporter.flags
        self._planner = planner
        self._comparison = comparison
        self._total = total
        self._profile = profile
        self._skips = Skips()
        self._in_flight: deque[Request] = deque()
        """The request of each problem whose results are still to come."""
        self._fraction: float | None = None
        self._unused: dict[str, None] = {}
        """The names of the subjects that are asked to run, and have not had a case yet."""
        self._has_passed_a_users_kernel = False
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
        for turn, request in enumerate(self._in_shard(requests)):
            if isinstance(request, NotRun):
                yield request
                continue
            if request.is_optional and not self._flags["scale_down"]:
                problem = request.operator.from_fields(request.given)
                if self._planner.is_too_large(problem):
                    self._skip(problem, request.calls, Why.TOO_LARGE)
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
                self._in_flight.append(part)
                yield cases

    def _in_shard(self, requests: Iterable[Request | NotRun]) -> Iterator[Request | NotRun]:
        """Optional problems are dealt out apart from the others, whose shards so stay as in the first release."""
        first, step = self._flags["shard"]
        seen: Counter[bool] = Counter()
        for request in requests:
            is_optional = isinstance(request, Request) and request.is_optional
            if seen[is_optional] % step == first - 1:
                self._fraction = seen.total() / self._total if self._total > 1 else None
                yield request
            seen[is_optional] += 1

    def report_all(self, outcomes: Iterable[list[Result] | NotRun]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, NotRun):
                self._reporter.add_not_run(outcome)
                self._compare(outcome)
                self._profile.leave_out(outcome.calls)
                has_failed = bool(self._reporter.exit_of(outcome))
            else:
                results = self._report(self._in_flight.popleft(), outcome)
                has_failed = any(map(self._reporter.exit_of, results))
            if self._flags["fail_fast"] and has_failed:
                self._reporter.last_words.append("Stopped at the first failure, as --fail-fast asks.")
                self._unused.clear()  # They might have applied to a later problem.
                return

    def _report(self, request: Request, results: list[Result]) -> list[Result]:
        """Reports one problem's results, and returns those that count."""
        if request.is_optional:
            first = results[0]
            results = [result for result in results if not why_skipped(result)]
            if not results and (why := why_skipped(first)):
                self._skip(first.case.problem, request.calls, why, first.reason)
                return []
        if request.scaled_from:
            results = [_with_scaling_note(result, request.scaled_from) for result in results]
        self._reporter.add(results)
        self._has_passed_a_users_kernel |= any(_is_a_users_pass(result) for result in results)
        self._profile.add(results, is_scaled=bool(request.scaled_from))
        for result in results:
            self._unused.pop(result.case.subject.name, None)
            self._compare(result)
        return results

    def _skip(self, problem: Operator, calls: int, why: Why, detail: str = "") -> None:
        self._skips.add(problem, calls, why, detail)
        self._profile.leave_out(calls)
        if self._flags["explain"]:
            self._reporter.note([f"{problem} is skipped: {detail or why.value}"], with_tables=True)

    def report_skips(self) -> None:
        for item in self._skips.records():
            self._reporter.add_not_run(item)

    def finish(self) -> None:
        """Reports the subjects that never ran, and the comparison with the baseline."""
        reporter = self._reporter
        reason = "it applies to none of the problems"
        if self._skips.has(Why.TOO_LARGE):
            reason += " that are small enough"
        for name in self._unused:
            reporter.add_not_run(NotRun.skipped(Kind.KERNEL, name, reason, kernel=name))
        if self._comparison:
            for item in reporter.not_run:
                self._compare(item)
            self._comparison.close()
            reporter.last_words += self._comparison.lines()
            reporter.note_exit(self._comparison.exit)
        if self._has_passed_a_users_kernel and reporter.exit is not Exit.WRONG:
            reporter.footnote = _NO_CHECK

    def _compare(self, item: Result | NotRun) -> None:
        if self._comparison and isinstance(item, NotRun):
            self._comparison.add(not_run_record(item, self._planner.devices[0][0], self._planner.options))
        elif self._comparison and isinstance(item, Result):
            self._comparison.add(record(item))


def _is_a_users_pass(result: Result) -> bool:
    plan = result.case.plan
    is_built_in = result.case.subject.is_solution and not result.case.problem.is_user_defined
    return result.verdict is Verdict.PASS and plan is not None and plan.is_timed and not is_built_in


def _with_scaling_note(result: Result, originals: Sequence[Operator]) -> Result:
    note = f"the full size: this is scaled down from {originals[0].shape_text()}"
    if len(originals) > 1:
        note += f" and {len(originals) - 1:,} more"
    return replace(result, not_checked=tuple(dict.fromkeys([*result.not_checked, note])))  # A resumed one has it.


def _device(flags: Mapping[str, Any]) -> DeviceChoice:
    return DeviceChoice(flags["device"], flags["wave"], flags["arch"])


def _options(flags: Mapping[str, Any], operator: type[Operator] | None) -> Options:
    data_sets: Sequence[str] = ()
    if flags["data"]:  # Asking every operator takes time.
        data_sets = operator.data_sets if operator else OPERATORS.data_sets()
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
