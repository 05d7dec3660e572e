"""All that a worker needs to call a function on one problem."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...core.errors import DriverError, PluginError
from ...core.interface import Number
from ...core.operator import Operator
from ...core.plan import Build, Plan, Runnable
from ...core.python_function import PythonFunction
from ...core.target import Target
from ...devices.pytorch.call import Call, View
from ...plugins.functions import load_function, missing_extra
from ..called.trials import Shown


class Result(NamedTuple):
    """An output that the function returns."""

    position: int
    view: View
    shown: Shown


@dataclass(frozen=True, kw_only=True)
class FunctionPlan(Plan):
    """Its launches are those of a rehearsal. The worker runs whatever the real call launches."""

    function: PythonFunction
    call: Call
    results: tuple[Result, ...]
    received: tuple[tuple[str, Number], ...] = ()
    """The scalars that are rounded before the function gets them."""
    entries: tuple[str, ...] = ()
    """The Triton kernels that `launches` refer to."""
    may_use_triton: bool = False
    is_known_to_run: bool = False
    """It has returned from a rehearsal of some problem, so an exception is a fault and no mistake in setting it up."""
    is_solution: bool = False
    hints: tuple[str, ...] = ()
    """Sentences that may explain a failure on this problem."""

    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        if not importlib.util.find_spec("torch"):
            raise missing_extra("torch")
        from .running import FunctionCalls

        return FunctionCalls(self, problem, target, sanitize=sanitize)

    def compile_builds(self, gpu: Target) -> list[Build]:
        from ...devices.pytorch.compiling import builds_of
        from ...devices.pytorch.endings import ending

        try:
            return builds_of(lambda: load_function(self.function), self.call, gpu)
        except DriverError:
            raise
        except (Exception, SystemExit) as error:
            text = ending(error, has_launched=False).text
            raise PluginError(f"{self.function.name} cannot be called on tensors that have no values: {text}") from None

    @property
    def calls_python(self) -> bool:
        return True

    @property
    def has_kernels(self) -> bool:
        return self.may_use_triton

    @property
    def runs_ptx(self) -> bool:
        return self.may_use_triton

    def bound_buffers(self) -> list[str]:
        return [view.buffer for view in (*self.call.views, *(each.view for each in self.results))]

    def own_entries(self) -> Sequence[str]:
        return self.entries
