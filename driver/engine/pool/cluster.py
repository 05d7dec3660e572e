"""Running cases on Dask. A task carries its kernel's source and its operator, so the workers need no shared disk.

Each Dask worker keeps a Runner of its own, and so outlives faults as the driver does. If a Dask worker dies, the
scheduler gives its cases to another; each future still resolves once.
"""

import contextlib
import logging
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing import resource_tracker
from typing import Any, Self

from ... import __version__
from ...core.errors import DriverError, InputError, UnavailableError
from ...core.target import Target
from ...core.task import Outcome, Task
from ...plugins.shipping import Shipper
from ..run.bench import all_threads
from .pool import Pool, TaskFunction
from .runner import Runner

try:
    import distributed
except ImportError as error:
    raise UnavailableError(f"--cluster needs Dask, which comes with hipdriver's 'cluster' extra ({error})") from None

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120
"""How long a cluster may be without any worker."""
_POLL_SECONDS = 5
_FEWEST_LOCAL_WORKERS = 2
_MOST_LOCAL_WORKERS = 8


class Cluster(Pool):
    """A pool whose cases run on a Dask scheduler's workers. The address "local" starts a cluster on this machine."""

    def __init__(self, address: str, jobs: int) -> None:
        self._address = address
        self._jobs = jobs
        self._token = uuid.uuid4().hex
        """Tells this run's Runner on a Dask worker from those of other runs."""
        self._stack = contextlib.ExitStack()
        self._shipper = Shipper()
        self.width = 1

    def __enter__(self) -> Self:
        _silence_logs()
        with contextlib.ExitStack() as stack:
            try:
                scheduler = self._address
                if self._address == "local":
                    with _interrupts_deferred():
                        scheduler = stack.enter_context(self._start_local())
                # With no `security` given, the client takes its TLS settings from Dask's own configuration.
                self._client = stack.enter_context(distributed.Client(scheduler, timeout=CONNECT_SECONDS))
            except ValueError as error:
                raise InputError(f"--cluster {self._address}: {error}") from None
            except (OSError, RuntimeError, TypeError) as error:
                raise UnavailableError(f"cannot join the cluster at {self._address}: {error}") from None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        # The results are in by now, so a cluster that has broken down may fail to close without harm.
        with contextlib.suppress(Exception), self._stack:
            if self._address != "local" and self._client.status == "running":
                self._client.run(_leave, self._token, on_error="ignore", callback_timeout=CONNECT_SECONDS)

    def discover(self, backend: str) -> list[Target]:
        """Returns the workers' devices, since this machine need have none."""
        try:
            version, targets = self._wait(self._submit(_discover, backend))
        except distributed.KilledWorker:
            raise UnavailableError("every Dask worker that looked for devices died") from None
        if version != __version__:
            raise UnavailableError(f"the cluster has hipdriver {version}, and this is {__version__}")
        with _cluster_errors():
            self.width = max(sum(self._client.nthreads().values()), 1)
        return targets

    def submit_tasks(self, function: TaskFunction, tasks: Sequence[Task]) -> "_PendingOutcomes":
        return _PendingOutcomes(len(tasks), self._submit(_run, (function, tasks)), self._wait)

    def _start_local(self) -> Any:
        workers = self._jobs
        if workers == 1:
            workers = min(max(all_threads() // 2, _FEWEST_LOCAL_WORKERS), _MOST_LOCAL_WORKERS)
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )

    def _submit(self, function: Callable[[Runner, Any], Any], argument: Any) -> Any:
        """Returns Dask's future for `function(runner, argument)`."""
        # As bytes, so that neither the scheduler nor Dask's own parsing of arguments looks inside.
        request = self._shipper.dumps((function, argument))
        with _cluster_errors():
            return self._client.submit(_serve, self._token, request, pure=False)

    def _wait(self, future: Any) -> Any:
        """Returns a future's value. Raises the DriverError that its function raised, or Dask's KilledWorker."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with _cluster_errors():
                try:
                    reply = pickle.loads(future.result(timeout=_POLL_SECONDS))
                except TimeoutError:
                    if self._has_workers():
                        deadline = time.monotonic() + PATIENCE_SECONDS
                    continue
            if isinstance(reply, DriverError):
                raise reply
            return reply
        raise UnavailableError(f"the cluster has had no worker for {PATIENCE_SECONDS} s")

    def _has_workers(self) -> bool:
        """Returns False too if the scheduler does not answer."""
        with contextlib.suppress(Exception):
            return bool(self._client.nthreads(callback_timeout=CONNECT_SECONDS))
        return False


@dataclass(frozen=True)
class _PendingOutcomes:
    count: int
    future: Any
    wait: Callable[[Any], list[Outcome]]

    def done(self) -> bool:
        return self.future.done()

    def cancel(self) -> None:
        self.future.release()

    def result(self) -> list[Outcome]:
        try:
            return self.wait(self.future)
        except distributed.KilledWorker:
            return [Outcome(trouble=UnavailableError("every Dask worker that tried it died"))] * self.count


def _silence_logs() -> None:
    """Dask and its event loop log a traceback for every lost connection, which we report in one message instead."""
    for name in ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio"):
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False


@contextlib.contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Holds back Ctrl-C until the end of the `with` statement, since Dask cannot close a cluster that is half started.

    Threads and processes that start meanwhile inherit the blocked signal. So Ctrl-C, which the terminal sends to them
    all, only ever reaches this process, which then closes them.
    """
    resource_tracker.ensure_running()  # Starting it later would unblock the signal.
    received = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if received:
        signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def _cluster_errors() -> Iterator[None]:
    """Turns whatever Dask raises, except KilledWorker, into an UnavailableError of one line."""
    try:
        yield
    except distributed.KilledWorker:
        raise
    except (Exception, distributed.CancelledError) as error:
        raise UnavailableError(f"the cluster failed: {type(error).__name__}: {' '.join(str(error).split())}") from None


# What follows runs on the Dask workers.

_lock = threading.Lock()
_runners: dict[str, Runner] = {}
_found: dict[str, list[Target]] = {}


def _serve(token: str, request: bytes) -> bytes:
    """Calls a pickled function with this run's Runner, and returns its value or its DriverError, pickled."""
    with _lock:
        if token not in _runners:
            _runners[token] = Runner(jobs=distributed.get_worker().state.nthreads)
    try:
        function, argument = pickle.loads(request)
        return pickle.dumps(function(_runners[token], argument))
    except DriverError as error:
        return pickle.dumps(error)


def _discover(runner: Runner, backend: str) -> tuple[str, list[Target]]:
    with _lock:
        if backend not in _found:
            _found[backend] = runner.discover(backend)
    return __version__, _found[backend]


def _run(runner: Runner, request: tuple[TaskFunction, Sequence[Task]]) -> list[Outcome]:
    """Returns the tasks' outcomes. Their subjects were chosen for one GPU model, so the GPU here must be the same."""
    function, tasks = request
    wanted = tasks[0].target
    _, targets = _discover(runner, wanted.backend)
    own = targets[wanted.index] if wanted.index < len(targets) else None
    if own is None or (wanted.is_gpu and (own.model, own.arch) != (wanted.model, wanted.arch)):
        trouble = UnavailableError(f"a Dask worker has no {wanted}; the cluster's GPUs must be alike")
        return [Outcome(trouble=trouble)] * len(tasks)
    facts: dict[str, Any] = {"model": own.model, "compiler": own.compiler, "driver": own.driver}
    tasks = [replace(task, target=replace(task.target, **facts)) for task in tasks]
    outcomes = runner.run_tasks(function, tasks)
    return [replace(outcome, target=task.target) for task, outcome in zip(tasks, outcomes, strict=True)]


def _leave(token: str) -> None:
    if runner := _runners.pop(token, None):
        runner.__exit__()
