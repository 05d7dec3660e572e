"""The program that rehearses calls. PyTorch works out only shapes, and Triton stops once it has read a kernel."""

import contextlib
import hashlib
import math
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import torch

from ...core.python_function import PythonFunction
from ...core.returned import Returned
from ...core.target import Target
from ...plugins.functions import load_function
from . import streams, tensors
from .call import Call, View, has_triton
from .endings import ending
from .posing import Pose, posing
from .rehearsals import Rehearsal, TritonLaunch

_MOST_STEPS = 5000
"""Of one call. A loop in Python over a size of 2^30 is not seen through to its end."""
_TENSOR_TYPE = re.compile(r"tensor<((?:[0-9]+x)+)")
_SECONDS_PER_BUILD = 1.0
_SECONDS_PER_INSTRUCTION = 3e-4


class _Enough(BaseException):
    """Ends a rehearsal or a compilation early. It is no Exception, so that the user's code lets it pass."""


class _ShapesOnly(Pose):
    def __init__(self) -> None:
        super().__init__("meta")
        self.launches: list[TritonLaunch] = []
        self._steps = 0

    def operate(self, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.step()
        try:
            return func(*args, **kwargs)
        except Exception:  # It may only be for want of values, as with item().
            raise _Enough from None

    def step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _Enough


class _Current:
    pose = _ShapesOnly()


class _ReadKernel:
    """Stands in for a compiled kernel. Only what a plain launch needs is here."""

    function = packed_metadata = None

    def __init__(self, source: Any, options: Any, code: str) -> None:
        self._name = source.name
        self._threads = options["num_warps"] * options["warp_size"]
        self._build = hashlib.sha256(f"{source.hash()} {sorted(options.items())}".encode()).hexdigest()
        sizes = (_TENSOR_TYPE.search(line) for line in code.splitlines())
        elements = (math.prod(map(int, size[1].split("x")[:-1])) for size in sizes if size)
        instructions = sum(-(-count // self._threads) for count in elements)
        self._seconds = _SECONDS_PER_BUILD + instructions * _SECONDS_PER_INSTRUCTION
        self.metadata = SimpleNamespace(**options)

    def launch_metadata(self, *arguments: Any) -> None:
        return None

    def run(self, x: int, y: int, z: int, *arguments: Any) -> None:
        _Current.pose.step()
        grid = int(x), int(y), int(z)
        if all(grid):
            _Current.pose.launches.append(TritonLaunch(self._name, grid, self._threads, self._build, self._seconds))

    def __getattr__(self, name: str) -> Any:
        if name == "result":  # Triton asks whether it is a future.
            raise AttributeError(name)
        raise _Enough


def _stop_triton_early() -> None:
    import triton.compiler

    compile_kernel, make_ir = triton.compiler.compile, triton.compiler.ASTSource.make_ir

    def read_only(source: Any, target: Any, options: Any, **others: Any) -> _ReadKernel:
        codes: list[str] = []

        def first_stage(*arguments: Any) -> None:
            codes.append(str(make_ir(*arguments)))
            raise _Enough

        with mock.patch.object(triton.compiler.ASTSource, "make_ir", first_stage), contextlib.suppress(_Enough):
            compile_kernel(source, target=target, options=options, **others)
        return _ReadKernel(source, options, codes[0])

    triton.compiler.compile = read_only


class _Loaded(NamedTuple):
    function: Callable[..., Any]
    defines_kernels: bool


@lru_cache(8)
def _load(function: PythonFunction, gpu: Target) -> _Loaded:
    with _posing(gpu, None):
        if not has_triton():
            return _Loaded(load_function(function), defines_kernels=False)
        from . import triton_hooks

        with triton_hooks.counting_kernels() as kernels:
            loaded = load_function(function)
    return _Loaded(loaded, bool(kernels))


@contextlib.contextmanager
def _posing(gpu: Target, turn: int | None) -> Iterator[Any]:
    """Yields what is learnt about autotuning."""
    _Current.pose = _ShapesOnly()
    with contextlib.ExitStack() as stack:
        stack.callback(streams.finish)
        tuning: Any = SimpleNamespace(most_configurations=1)
        if has_triton():
            from . import triton_hooks

            triton_hooks.pose_as(gpu)
            tuning = triton_hooks.Tuning(turn or 0)
            stack.enter_context(tuning.applied())
        stack.enter_context(posing(_Current.pose, gpu))
        yield tuning


def _rehearse(function: Callable[..., Any], gpu: Target, call: Call) -> Rehearsal:
    given = {view: tensors.without_memory(view) for view in call.views}
    returned, refusal, is_finished = None, "", False
    with _posing(gpu, call.turn) as tuning:
        try:
            returned, is_finished = call.make(function, given), True
        except _Enough:
            pass
        except (Exception, SystemExit) as error:
            text, is_refusal = ending(error, has_launched=bool(_Current.pose.launches))
            refusal = text if is_refusal else ""

    results = _described(tensors.results_of(returned), given)
    pose = _Current.pose
    return Rehearsal(refusal, is_finished, tuple(pose.launches), results, pose.has_computed, tuning.most_configurations)


def _described(results: Mapping[Any, Any], given: Mapping[View, torch.Tensor]) -> dict[Any, Returned | None]:
    """Returns what each result is, or None for one that is no tensor.

    A view of an input may be the result, as of a transpose. Beside a new tensor, it is only handed back.
    """
    found = {key: value for key, value in results.items() if tensors.is_plain_tensor(value)}
    sources = {key: [view for view in given if torch._C._is_alias_of(found[key], given[view])] for key in found}
    has_new_tensor = not all(sources.values())
    described: dict[Any, Returned | None] = dict.fromkeys(results)
    for key, value in found.items():
        is_argument = any(view.is_output or has_new_tensor for view in sources[key])
        described[key] = Returned(tuple(value.shape), tensors.our_type(value.dtype), is_argument)
    return described


def _answer(folder: str, function: PythonFunction, gpu: Target, call: Call | None) -> Rehearsal | bool | None:
    """Returns None for whatever goes wrong. A worker will meet it again, and report it."""
    try:
        os.chdir(folder)
        loaded = _load(function, gpu)
        return _rehearse(loaded.function, gpu, call) if call else loaded.defines_kernels
    except (Exception, _Enough):
        return None


def _follow_driver() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    threading.Thread(target=_follow_driver, daemon=True).start()
    if has_triton():
        _stop_triton_early()
    while True:
        connection.send(_answer(*connection.recv()))


if __name__ == "__main__":
    main()
