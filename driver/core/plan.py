"""A subject bound to a problem: what the driver sends to a worker, and what the worker makes of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from ..refs.dtypes import U8, Array
from .buffer import Buffer, Extent, Role
from .errors import UnsupportedError
from .interface import Number
from .observation import Observation
from .operator import Operator
from .target import Target
from .trial import Contract

Dim3: TypeAlias = tuple[int, int, int]

WORKSPACE = "workspace"
MAX_LAUNCHES = 1000
"""Of one run. A GPU's queue holds little more, and all are queued before a timing starts."""
MAX_ENTRIES = 99
"""Of one program. describe.h numbers them with two digits."""


@dataclass(frozen=True)
class Program:
    """One compilation."""

    label: str
    source: str
    """Self-contained but for the portability headers. #line directives keep the user's own line numbers."""
    entries: tuple[str, ...]
    """A C++ name for each kernel to launch, with its template arguments."""
    macros: tuple[tuple[str, str], ...] = ()
    missing_includes: tuple[str, ...] = ()
    uses_volatile: bool = False
    """The emulator must then keep the lanes of a wave in step."""
    is_ptx: bool = False
    """The source is PTX, and the entries are the names of its kernels."""
    is_generated: bool = False
    """The user has never seen that PTX, so reports name only the lines that it was compiled from."""
    binary: bytes = b""
    """A code object, which takes the place of the source."""
    parameters: tuple[tuple[str, ...], ...] = ()
    """For code that is compiled already, each entry's parameters in the letters of devices/arguments.py."""
    report: str = ""
    """What the compiler of the code object printed about its registers."""


@dataclass(frozen=True)
class Build:
    """A kernel that a subject compiles for itself, with the bytes of dynamic shared memory that it is launched with."""

    program: Program
    shared: int


@dataclass(frozen=True)
class Argument:
    name: str
    declared: str
    """Its type as the source spells it."""
    buffer: str | None = None
    value: Number | None = None
    """With neither a buffer nor a value, the argument is a null pointer."""
    scalar: str | None = None
    """The problem's scalar that it passes unchanged, if any."""
    box: tuple[int, int] | None = None
    """With this, the argument is a tensor map of the buffer, for boxes of this width and height."""
    offset: int = 0
    """Bytes from the start of the buffer to the address that is passed."""
    text: str = ""
    """What it is in words, where a launcher passes something that is neither a number nor one of the buffers."""


@dataclass(frozen=True)
class Launch:
    entry: int
    """A position in the program's entries."""
    grid: Dim3
    block: Dim3
    shared: int
    arguments: tuple[Argument, ...]

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        return self.blocks * math.prod(self.block)


class DeviceTensor(Protocol):
    """A buffer that has been placed on the device."""

    @property
    def extent(self) -> Extent: ...

    def read(self) -> Array:
        """Returns a copy of the elements that the device holds now, in the buffer's shape."""

    def write(self, values: Array) -> None:
        """Stores the elements on the device, rounded once to the buffer's type."""


IN_ORDER = 1
"""As a block order: each block runs to its end before the next one starts."""


@dataclass(frozen=True)
class Conditions:
    """What the engine decides about one run of a subject."""

    timeout: float | None
    """The user's --timeout, if there is one."""
    threads: int
    scratch_poison: int
    """The byte that fills shared memory."""
    progress: Callable[[float], None]
    expect_silence: Callable[[float], None]
    """A subject that could stall or end the worker calls this first, with the seconds after which it counts as hung."""
    allocate: Callable[[Buffer], DeviceTensor]
    """Returns scratch memory for the rest of the run, guarded and poisoned as a workspace is."""
    strict: bool
    page_align: str = "none"
    """The end at which memory that the subject allocates for itself should meet a guard page."""
    block_order: int = 0
    """For an emulator: a seed for the order of the blocks, IN_ORDER, or 0 to run them on all its threads at once."""


class Runnable(ABC):
    """A plan that is loaded in a worker."""

    @abstractmethod
    def run(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions) -> Observation:
        """Runs once, and waits. Raises KernelFailure."""

    def time(self, tensors: Mapping[str, DeviceTensor], conditions: Conditions, *, cold: bool) -> float:
        """Runs once, and returns the microseconds that it took. Only a plan that `is_timed` is asked."""
        raise UnsupportedError("it cannot be timed")

    def received_scalars(self) -> Mapping[str, Number]:
        """Returns the scalars that change on their way to the subject, as an f64 does in a `float` parameter."""
        return {}

    @property
    def may_multiply_fp8(self) -> bool:
        """False if its compiled code is known to have none of NVIDIA's matrix instructions for fp8."""
        return True

    @property
    def is_fresh(self) -> bool:
        """Whether it can hold no state from an earlier run."""
        return True

    def reset(self) -> None:  # noqa: B027  # Most subjects keep no state.
        """Forgets all state from earlier runs."""

    def with_zeroed_locals(self) -> "Runnable | None":
        """Returns a fresh twin whose unset local variables hold zero, or None if what they hold cannot be chosen."""
        return None

    def suspect_locals(self) -> Sequence[tuple[str, str]]:
        """Returns the name and the "file:line" of each local variable that may be read before it is set."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    """A plan is pickled, so it holds everything that it needs, source included."""

    contract: Contract = field(default_factory=Contract)
    program: Program | None = None
    """The device code, if it is known before the run."""
    launches: tuple[Launch, ...] = ()
    workspace: int = 0
    """Bytes of scratch memory."""
    align: int = 1
    """The alignment in bytes that the subject may assume of each buffer."""
    unemulated_code: str = ""
    """Code that a GPU would compile and the emulator does not. If there is any, a failure here proves nothing."""
    builds: tuple[tuple[str, float], ...] = ()
    """What is compiled only during the run: a name for each compilation, with an estimate of its seconds."""
    not_checked: tuple[str, ...] = ()
    """What no run of this plan can show, for the report."""

    @abstractmethod
    def load(self, problem: Operator, target: Target, *, sanitize: bool) -> Runnable:
        """Returns the plan, compiled and ready to run. It is called in the worker."""

    def compile_builds(self, gpu: Target) -> list[Build]:
        """Returns what it would compile during a run, for a GPU that need not be here. It is called in the worker."""
        return []

    @property
    def calls_python(self) -> bool:
        """Whether the user's Python drives the device from within the worker.

        A crash of the worker is then the subject's. And since it can tell a timing from a check, a timed run is judged.
        """
        return False

    @property
    def has_kernels(self) -> bool:
        """Whether there may be anything for the sanitizer to watch."""
        return self.program is not None

    @property
    def runs_ptx(self) -> bool:
        """Whether the emulator takes its route through PTX, whatever its target is."""
        return self.program is not None and self.program.is_ptx

    @property
    def is_timed(self) -> bool:
        return bool(self.launches) or self.calls_python

    def bound_buffers(self) -> list[str]:
        """Returns the buffer of each pointer argument of each launch."""
        return [argument.buffer for launch in self.launches for argument in launch.arguments if argument.buffer]

    def own_entries(self) -> Sequence[str]:
        """Returns the program's entries, without any that we have added."""
        return self.program.entries if self.program else ()

    def entries_for_problem(self) -> Collection[str]:
        """Returns those of its own entries that were chosen for this problem. A launcher's program has others too."""
        return self.own_entries()

    def buffers(self, problem: Operator) -> tuple[Buffer, ...]:
        """Returns the problem's buffers but for those that are left out, and the workspace if a launch takes one."""
        buffers = tuple(buffer for buffer in problem.buffers() if buffer.name not in self.contract.left_out)
        if WORKSPACE not in self.bound_buffers():
            return buffers
        return (*buffers, Buffer.packed(WORKSPACE, U8, Role.SCRATCH, (self.workspace,), ("byte",)))
