"""This machine's workers. They stay warm between cases, and one that is spoiled is replaced."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

from ...core.errors import DriverError, InputError, PluginError, UnavailableError, UnsupportedError
from ...core.observation import Verdict
from ...core.operator import Operator
from ...core.plan import Plan, Program
from ...core.target import Target
from ...core.task import Outcome, Task
from ...devices import discover, inspect_program, open_device
from ...plugins.shipping import Shipper
from ..run.bench import all_threads
from ..run.status import COMPILE_SECONDS, Status
from .deaths import classify_worker_death
from .pool import Pool, TaskFunction
from .worker import Worker, WorkerLost, new_worker

A = TypeVar("A")
T = TypeVar("T")

_MOST_CORES = 8
_DISCOVERY_SECONDS = 120
_SHOWN_CHARACTERS = 300
_COMPILER = "compiler"
"""In the place of a device's name, for workers that only compile."""
_UNASSIGNED = ""
"""In the place of a device's name, for a worker that has only looked for devices, and can still take any."""


class Runner(Pool):
    def __init__(
        self, watch: Callable[[Status], None] = lambda status: None, jobs: int | None = None, devices: int = 1
    ) -> None:
        """`jobs` are the workers for each device. By default a GPU gets one, and the emulator one for each core."""
        self._watch = watch
        self._cores = min(all_threads(), _MOST_CORES)
        self._gpu_workers = jobs or 1
        self._cpu_workers = jobs or self._cores
        self.width = self._cpu_workers * devices
        self._shipper = Shipper()
        self._changed = threading.Condition()
        self._workers: dict[str, list[Worker]] = defaultdict(list)
        """By device."""
        self._busy: set[Worker] = set()
        self._threads = ThreadPoolExecutor(self.width)
        self._background = ThreadPoolExecutor(self._cores)
        self._compiled: set[Program] = set()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._is_closed = True
            for workers in self._workers.values():
                for worker in workers:
                    worker.close()
            self._changed.notify_all()
        self._threads.shutdown(cancel_futures=True)
        self._background.shutdown(cancel_futures=True)

    def discover(self, backend: str) -> list[Target]:
        try:
            return self.call(discover, backend, _UNASSIGNED, _DISCOVERY_SECONDS)
        except WorkerLost as lost:  # A vendor's library may crash even at this.
            what = "does not answer" if lost.code is None else f"crashed ({lost.how})"
            last_words = lost.last_words[-_SHOWN_CHARACTERS:]
            raise UnavailableError(f"looking for devices {what}. {last_words}".strip()) from None

    def call(
        self, function: Callable[[A], T], argument: A, device: str = _COMPILER, limit: float = COMPILE_SECONDS
    ) -> T:
        """Returns `function(argument)`, as one of a device's workers computes it. Raises WorkerLost."""
        worker = self._take(device, self._cores if device == _COMPILER else 1)
        try:
            return worker.call(self._shipper.dumps((function, argument)), self._watch, limit)
        finally:
            self._give_back(worker)

    def start(self, function: Callable[[A], T], argument: A) -> Future[T]:
        """Does `call` in the background."""
        return self._background.submit(self.call, function, argument)

    def prepare(self, target: Target, operator: type[Operator]) -> None:
        """The worker opens a GPU, and imports the operator. If it meets an error, it meets that again in its task."""
        if target.is_gpu and target.name not in self._workers:
            self._background.submit(self.call, _get_ready, (target, operator), target.name)

    def precompile(self, plans: Iterable[tuple[Plan, Target]]) -> None:
        """Compiles on spare cores what a GPU's one worker will need. That worker meets any error for itself."""
        for plan, target in plans:
            if plan.program and target.is_gpu and plan.program not in self._compiled:
                is_next_to_run = not self._compiled
                if self._cores > 2 and not is_next_to_run:
                    self.start(inspect_program, (plan.program, target, False))
                self._compiled.add(plan.program)

    def submit_tasks(self, function: TaskFunction, tasks: Sequence[Task]) -> Future[list[Outcome]]:
        self.precompile((task.plan, task.target) for task in tasks)
        return self._threads.submit(self.run_tasks, function, tasks)

    def run_tasks(self, function: TaskFunction, tasks: Sequence[Task]) -> list[Outcome]:
        """Returns the outcomes of tasks for one device. They get one worker, unless that has to be replaced."""
        target = tasks[0].target
        most_workers = self._gpu_workers if target.is_gpu else self._cpu_workers
        outcomes: list[Outcome] = []
        while len(outcomes) < len(tasks):
            worker = self._take(target.name, most_workers)
            try:
                while len(outcomes) < len(tasks) and worker.is_alive:
                    outcomes.append(self._run_task(worker, function, tasks[len(outcomes)]))
            finally:
                self._give_back(worker)
        return outcomes

    def _run_task(self, worker: Worker, function: TaskFunction, task: Task) -> Outcome:
        try:
            outcome: Outcome = worker.call(self._shipper.dumps((function, task)), self._watch)
        except (InputError, PluginError, UnavailableError) as error:
            outcome = Outcome(trouble=error)
        except WorkerLost as lost:
            return classify_worker_death(lost, task.target)
        if _spoils_worker(outcome, task.target):
            worker.close()
        return outcome

    def _take(self, device: str, most: int) -> Worker:
        """Returns an idle worker of the device, and waits for one if it has `most` already."""
        with self._changed:
            while not self._is_closed:
                workers = [worker for worker in self._workers[device] if worker.is_alive]
                self._workers[device] = workers
                idle = [worker for worker in workers if worker not in self._busy]
                if not idle and len(workers) < most:
                    idle = self._unassigned_workers(device) or [new_worker()]
                    workers += idle
                if idle:
                    self._busy.add(idle[0])
                    return idle[0]
                self._changed.wait()
        raise DriverError("the runner is closed")

    def _unassigned_workers(self, device: str) -> list[Worker]:
        if device == _UNASSIGNED:
            return []
        return [worker for worker in self._workers.pop(_UNASSIGNED, []) if worker.is_alive]

    def _give_back(self, worker: Worker) -> None:
        with self._changed:
            self._busy.discard(worker)
            self._changed.notify_all()


def _get_ready(request: tuple[Target, type[Operator]]) -> None:
    open_device(request[0])


def _spoils_worker(outcome: Outcome, target: Target) -> bool:
    """Returns whether the worker cannot be trusted with another task. After a fault, it has lost its GPU for good."""
    if target.is_gpu and outcome.finding and outcome.finding.verdict in (Verdict.FAULT, Verdict.HANG):
        return True
    return isinstance(outcome.trouble, UnavailableError) and not isinstance(outcome.trouble, UnsupportedError)
