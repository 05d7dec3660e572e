"""Running cases on Dask. A case carries its kernel's source and its operator, so the workers need no shared disk.

Each Dask worker keeps a Runner of its own, and so outlives faults as the driver does. If a Dask worker dies, the
scheduler gives its cases to another; each future still resolves once.
"""

import contextlib
import logging
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from .. import __version__
from ..core.case import Case
from ..core.errors import DriverError, Exit, InputError, UnavailableError
from ..core.result import Result, Verdict
from ..core.target import Target
from .launcher import all_threads
from .runner import Runner

try:
    import distributed
except ImportError as error:
    raise UnavailableError(f"--cluster needs Dask, which comes with hipdriver's 'cluster' extra ({error})") from None

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120
"""How long a cluster may be without any worker."""


class Cluster:
    def __init__(self, address: str, jobs: int) -> None:
        self._address, self._jobs, self._token = address, jobs, uuid.uuid4().hex
        self._stack, self.width = contextlib.ExitStack(), 1

    def __enter__(self) -> Self:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        with contextlib.ExitStack() as stack:
            try:
                where = stack.enter_context(self._local()) if self._address == "local" else self._address
                # With no `security` given, the client takes its TLS settings from Dask's own configuration.
                self._client = stack.enter_context(distributed.Client(where, timeout=CONNECT_SECONDS))
            except ValueError as error:
                raise InputError(f"--cluster {self._address}: {error}") from None
            except (OSError, RuntimeError, TypeError) as error:
                raise UnavailableError(f"cannot join the cluster at {self._address}: {error}") from None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._stack, contextlib.suppress(Exception):
            if self._address != "local" and self._client.status == "running":
                self._client.run(_leave, self._token, on_error="ignore", callback_timeout=CONNECT_SECONDS)

    def _local(self) -> Any:
        return distributed.LocalCluster(
            n_workers=self._jobs if self._jobs > 1 else min(max(all_threads() // 2, 2), 8),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )

    def discover(self, backend: str) -> list[Target]:
        """The workers' devices, since this machine need have none."""
        version, targets = self._wait(self._submit(_discover, backend))
        if version != __version__:
            raise UnavailableError(f"the cluster has hipdriver {version}, and this is {__version__}")
        self.width = max(sum(self._client.nthreads().values()), 1)
        return targets

    def run(self, case: Case) -> Result:
        return self.submit([case]).result()[0]

    def submit(self, cases: Sequence[Case]) -> "_Pending":
        return _Pending(cases, self._submit(_run, cases), self._wait)

    def _submit(self, function: Callable[[Runner, Any], Any], argument: Any) -> Any:
        # As bytes, so that neither the scheduler nor Dask's own parsing of arguments looks inside.
        return self._client.submit(_serve, self._token, pickle.dumps((function, argument)), pure=False)

    def _wait(self, future: Any) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                reply = pickle.loads(future.result(timeout=5))
            except TimeoutError:
                with contextlib.suppress(Exception):
                    deadline = time.monotonic() + PATIENCE_SECONDS if self._client.nthreads() else deadline
                continue
            except distributed.KilledWorker:
                raise
            except (Exception, distributed.CancelledError) as error:
                raise UnavailableError(f"the cluster failed: {type(error).__name__}: {error}") from None
            if isinstance(reply, DriverError):
                raise reply
            return reply
        raise UnavailableError(f"the cluster has had no worker for {PATIENCE_SECONDS} s")


@dataclass(frozen=True)
class _Pending:
    cases: Sequence[Case]
    future: Any
    wait: Callable[[Any], list[Result]]

    def done(self) -> bool:
        return self.future.done()

    def cancel(self) -> None:
        self.future.release()

    def result(self) -> list[Result]:
        try:
            return self.wait(self.future)
        except distributed.KilledWorker:
            return [_not_run(case, "every Dask worker that tried it died") for case in self.cases]


def _not_run(case: Case, reason: str) -> Result:
    return Result(case, Verdict.ERROR, reason, error_exit=Exit.COULD_NOT_RUN)


# What follows runs on the Dask workers.

_lock = threading.Lock()
_runners: dict[str, Runner] = {}
_found: dict[str, list[Target]] = {}


def _serve(token: str, request: bytes) -> bytes:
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


def _run(runner: Runner, cases: Sequence[Case]) -> list[Result]:
    """A kernel was chosen for the device that was discovered, so a GPU here must be of the same model."""
    wanted = cases[0].target
    own = _discover(runner, wanted.backend)[1][wanted.index :][:1]
    if not own or (wanted.is_gpu and (own[0].model, own[0].arch) != (wanted.model, wanted.arch)):
        return [_not_run(case, f"a Dask worker has no {wanted}; the cluster's GPUs must be alike") for case in cases]
    facts = {"model": own[0].model, "compiler": own[0].compiler, "driver": own[0].driver}
    return [runner.run(replace(case, target=replace(case.target, **facts))) for case in cases]  # type: ignore[arg-type]


def _leave(token: str) -> None:
    if runner := _runners.pop(token, None):
        runner.__exit__()
