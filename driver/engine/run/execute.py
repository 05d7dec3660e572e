"""One task, inside a worker: for each data set place, launch, read back and judge; then time."""

from collections.abc import Sequence
from functools import partial

from ...core.errors import DriverError, NoMemoryError, UnavailableError
from ...core.observation import Finding, KernelFailure
from ...core.plan import Runnable
from ...core.result import Accuracy, Timing
from ...core.task import Attempt, Outcome, Task
from ...refs.dtypes import widen
from .bench import Bench, load
from .block_order import blame_block_order, block_order
from .examination import Examination
from .feeds import ChainFeed, DataSetFeed, Feed, Leftovers
from .measuring import launch_unjudged, measure
from .saving import save
from .turns import turn
from .undefined import blame_undefined_values

_leftovers = Leftovers()


def execute(task: Task) -> Outcome:
    """Returns the evidence about one task. Trouble that comes after a finding never replaces that finding."""
    bench = Bench(task)
    feed = ChainFeed(bench, _leftovers, task.step) if task.step else DataSetFeed(bench, _leftovers)
    run = _Run(bench, feed)
    try:
        run.verify_and_time()
        feed.finish()
    except KernelFailure as failure:
        run.finding = run.finding or failure.finding
    except DriverError as error:
        run.trouble = error
    except (MemoryError, OSError) as error:
        is_memory = isinstance(error, MemoryError)
        run.trouble = NoMemoryError("the host ran out of memory") if is_memory else UnavailableError(str(error))
    return run.outcome()


def compile_only(task: Task) -> Outcome:
    """Returns an empty outcome if the task's plan compiles. Nothing is launched."""
    load(task)
    return Outcome()


class _Run:
    """Gathers the evidence, so that none is lost if a later part of the work fails."""

    def __init__(self, bench: Bench, feed: Feed) -> None:
        self._bench = bench
        self._feed = feed
        self._task = bench.task
        self._rows: list[Accuracy] = []
        self._notes: list[str] = []
        self._cautions: dict[str, None] = {}
        self._failed_attempt: Attempt | None = None
        self._timing: Timing | None = None
        self._values: Sequence[complex] | None = None
        self.finding: Finding | None = None
        self.trouble: DriverError | None = None

    def verify_and_time(self) -> None:
        options = self._task.options
        with turn(self._task, alone=False):
            if options.verify:
                self._verify_all()
            elif not options.time:
                launch_unjudged(self._bench, self._feed)
        proves_nothing = bool(self._rows) and not any(row.informative for row in self._rows)
        if options.time and self._task.plan.is_timed and not (self.finding or self.trouble or proves_nothing):
            with turn(self._task, alone=True):
                self._timing = measure(self._bench, self._feed)

    def outcome(self) -> Outcome:
        return Outcome(
            accuracy=tuple(self._rows),
            finding=self.finding,
            failed_attempt=self._failed_attempt,
            trouble=self.trouble,
            notes=tuple(self._notes[-1:] if self.finding else self._notes),
            cautions=tuple(self._cautions),
            timing=self._timing,
            work=self._bench.work,
            coverage=self._bench.coverage,
            reference_seconds=self._bench.reference_seconds,
            values=self._values,
            has_short_fp8_sums=self._bench.contract.has_short_fp8_sums,
        )

    def _verify_all(self) -> None:
        """Goes through the data sets, up to the first that fails."""
        for position, data in enumerate(self._feed.data_sets()):
            order = block_order(self._task, data)
            attempt = Attempt(data, self._feed.page_align(position), self._bench.runnable.is_fresh, order)
            examination = self._verify(attempt)
            self._rows.append(examination.row)
            self._cautions |= {f"Only --strict fails this: {each.reason}.": None for each in examination.tolerated}
            if examination.finding:
                self.finding, self._failed_attempt = examination.finding, attempt
            self._save(data, examination)
            if examination.finding:
                return
            if self._task.step and self._task.step.shows_values:
                output = next(iter(examination.outputs.values()))
                self._values = (output if output.dtype.kind in "iu" else widen(output)).ravel().tolist()

    def _verify(self, attempt: Attempt) -> Examination:
        bench = self._bench

        def launch(runnable: Runnable, scratch_poison: int, attempt: Attempt = attempt) -> Examination:
            placed = self._feed.place(attempt, scratch_poison)
            return bench.launch_and_examine(runnable, placed, self._feed.trial(attempt.data), attempt, scratch_poison)

        poison, other_poison = self._feed.scratch_poisons(attempt.data)
        examination = launch(bench.runnable, poison)
        if examination.undefined and not examination.finding:
            # Reading an undefined value is harmless only if no contents of it can show in the result.
            poison = other_poison
            examination = launch(bench.runnable, poison)
        examination = blame_undefined_values(examination, bench.runnable, poison, launch)
        return blame_block_order(examination, attempt, bench.runnable, partial(launch, bench.runnable, poison))

    def _save(self, data: str, examination: Examination) -> None:
        """Writes the data set for --save. If that fails, the other data sets are still judged."""
        folder = self._task.options.save
        if folder is None or self.trouble:
            return
        path = folder / self._feed.file_name(data)
        try:
            save(path, self._bench.buffers, self._feed.trial(data), examination.outputs)
        except UnavailableError as error:
            self.trouble = error
            self._notes.clear()
        else:
            self._notes.append(f"Saved: {path}")
