"""A case goes in and a result comes out. Workers stay warm between cases, and are replaced when they are spoiled."""

import signal
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Protocol, Self, TypeVar

from ...core.case import Case
from ...core.errors import CompileError, DriverError, Exit, InputError, PluginError, UnavailableError, UnsupportedError
from ...core.plan import Program
from ...core.result import Result, Verdict
from ...core.target import Target
from ...devices import discover, inspect_program
from ...devices.diagnostics import describe_amd_fault
from ..run.bench import all_threads
from ..run.execute import execute
from ..run.status import COMPILE_SECONDS, Status
from .worker import Worker, WorkerLost, new_worker

A = TypeVar("A")
T = TypeVar("T")

_DISCOVERY_SECONDS = 120
_COMPILER = "compiler"
"""In the place of a device's name, for workers that use none."""


class Pending(Protocol):
    def done(self) -> bool: ...
    def result(self) -> list[Result]: ...
    def cancel(self) -> object: ...


class Pool(Protocol):
    """Somewhere to run cases: this machine, or a cluster."""

    width: int
    """How many can run at once."""

    def discover(self, backend: str) -> list[Target]: ...
    def run(self, case: Case) -> Result: ...
    def submit(self, cases: Sequence[Case]) -> Pending:
        """One worker runs them in turn, so that they can share a reference."""


class Runner:
    def __init__(
        self, watch: Callable[[Status], None] = lambda status: None, jobs: int | None = None, devices: int = 1
    ) -> None:
        """`jobs` are the workers for each device. By default a GPU gets one, and the emulator one for each core."""
        self.watch = watch
        self._cores = min(all_threads(), 8)
        self._jobs = {True: jobs or 1, False: jobs or self._cores}
        self.width = self._jobs[False] * devices
        self._changed = threading.Condition()
        self._workers: dict[str, list[Worker]] = defaultdict(list)
        """By device. Those under "" have not been used for one yet."""
        self._busy: set[Worker] = set()
        self._own = threading.local()
        self._threads = ThreadPoolExecutor(self.width)
        self._background = ThreadPoolExecutor(self._cores)
        self._compiled: set[Program] = set()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._is_closed = True
            for worker in (worker for workers in self._workers.values() for worker in workers):
                worker.close()
            self._changed.notify_all()
        for threads in (self._threads, self._background):
            threads.shutdown(cancel_futures=True)

    def discover(self, backend: str) -> list[Target]:
        """Raises UnavailableError if there is no such device. A vendor's library may crash even at this."""
        try:
            return self.call(discover, backend, "", _DISCOVERY_SECONDS)
        except WorkerLost as lost:
            what = "does not answer" if lost.code is None else f"crashed ({lost.how})"
            raise UnavailableError(f"looking for devices {what}. {lost.last_words[-300:]}".strip()) from None

    def call(
        self, function: Callable[[A], T], argument: A, device: str = _COMPILER, limit: float = COMPILE_SECONDS
    ) -> T:
        """Calls it in one of a device's workers. Raises WorkerLost."""
        worker = self._take(device, self._cores if device == _COMPILER else 1)
        try:
            return worker.call(function, argument, self.watch, limit)
        finally:
            self._give_back(worker)

    def start(self, function: Callable[[A], T], argument: A) -> Future[T]:
        """`call`, in the background."""
        return self._background.submit(self.call, function, argument)

    def precompile(self, cases: Iterable[Case]) -> None:
        """A GPU has one worker, which then finds its code in the cache. It will meet any error for itself."""
        for case in cases:
            if case.plan and case.target.is_gpu and case.kernel and case.plan.program not in self._compiled:
                if self._compiled and self._cores > 2:
                    self.start(inspect_program, (case.plan.program, case.target, False))
                self._compiled.add(case.plan.program)

    def run(self, case: Case, task: Callable[[Any], Result] = execute, argument: object = None) -> Result:
        """`task` is what the worker does with `argument`, or by default with the case."""
        if case.plan is None:
            return Result(case, Verdict.UNSUPPORTED, case.refusal)
        worker = self._take(case.target.name, self._jobs[case.target.is_gpu])
        try:
            result = worker.call(task, argument or case, self.watch)
            result = replace(result, case=replace(case, options=result.case.options))
            if case.target.is_gpu and result.verdict in (Verdict.FAULT, Verdict.HANG):
                worker.close()  # After a fault, a process has lost the GPU for good.
        except UnsupportedError as error:
            result = Result(case, Verdict.UNSUPPORTED, str(error))
        except (InputError, PluginError, UnavailableError) as error:
            if isinstance(error, UnavailableError):
                worker.close()
            result = Result(case, Verdict.ERROR, str(error), error_exit=error.exit, error=type(error))
        except WorkerLost as lost:
            result = _inquest(case, lost)
        finally:
            self._give_back(worker)
        if case.other_code and (result.verdict.blames_kernel or result.error is CompileError):
            reason = f"not checked: a GPU would run {case.other_code}, and the emulator does not"
            return Result(case, Verdict.UNSUPPORTED, reason, (f"Without that code: {result.reason}",))
        return result

    def submit(self, cases: Sequence[Case]) -> Pending:
        self.precompile(cases)
        return self._threads.submit(lambda: list(map(self.run, cases)))

    def map(self, cases: Iterable[Case]) -> Iterator[Result]:
        """In order, several at a time. Leaving the loop early cancels those that have not begun."""
        waiting: deque[Future[Result]] = deque()
        try:
            for case in cases:
                waiting.append(self._threads.submit(self.run, case))
                if len(waiting) > 64 or waiting[0].done():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()

    def _take(self, device: str, most: int) -> Worker:
        with self._changed:
            while not self._is_closed:
                workers = self._workers[device] = [worker for worker in self._workers[device] if worker.is_alive]
                idle = [worker for worker in workers if worker not in self._busy]
                if not idle and len(workers) < most:
                    unused = [worker for worker in self._workers.pop("", []) if worker.is_alive] if device else []
                    idle = unused or [new_worker()]
                    workers += idle
                if idle:
                    last = getattr(self._own, "worker", None)  # It may still hold a reference to share.
                    chosen = self._own.worker = last if last in idle else idle[0]
                    self._busy.add(chosen)
                    return chosen
                self._changed.wait()
        raise DriverError("the runner is closed")

    def _give_back(self, worker: Worker) -> None:
        with self._changed:
            self._busy.discard(worker)
            self._changed.notify_all()


def _inquest(case: Case, lost: WorkerLost) -> Result:
    """Only a kernel that was running on a GPU can be blamed for a worker's death."""
    status, details = lost.status, tuple(lost.last_words.splitlines()[-5:])
    if lost.code in (-signal.SIGKILL, -signal.SIGTERM):
        reason = "the worker was killed from outside, perhaps for want of memory"
    elif status.phase == "compiling":
        reason = (
            f"the compiler took more than {COMPILE_SECONDS} s"
            if lost.code is None
            else f"the compiler crashed ({lost.how})"
        )
    elif status.options and lost.code is None:
        return Result(replace(case, options=status.options), Verdict.HANG, "the GPU stopped answering")
    elif status.options and lost.code == -signal.SIGABRT:
        place = describe_amd_fault(lost.last_words, status.extents)
        reason = "the runtime aborted" if place is None else f"an access {place}"
        return Result(replace(case, options=status.options), Verdict.FAULT, reason, details)
    else:
        reason = f"the worker died while {status.phase} ({lost.how})"
    return Result(case, Verdict.ERROR, reason, details, error_exit=Exit.COULD_NOT_RUN)
