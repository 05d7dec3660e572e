"""What every back end offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core.buffer import Extent
from ..core.errors import UnsupportedError
from ..core.observation import Observation
from ..core.plan import Launch, Program
from ..core.target import Target
from ..refs.dtypes import Array, DType


@dataclass(frozen=True)
class Module:
    """A program, compiled and loaded."""

    parameters: tuple[tuple[str, ...], ...]
    """For each entry, the type of each parameter, in the letters of arguments.py."""

    @property
    def may_multiply_fp8(self) -> bool:
        """False if it is known to have none of NVIDIA's matrix instructions for fp8."""
        return True


def multiplies_fp8(ptx: str) -> bool:
    """Returns whether PTX has an mma or a wgmma of fp8."""
    return bool(re.search(r"mma[\w.:]*\.e(4m3|5m2)\b", ptx))


@dataclass(frozen=True)
class Job:
    """Launches that run one after another."""

    module: Module
    launches: Sequence[tuple[Launch, Sequence[bytes]]]
    """Each launch with its packed arguments."""
    extents: Sequence[Extent]
    timeout: float
    threads: int = 1
    """How many host threads the emulator may use."""
    shared_poison: int = 0xFF
    """The byte with which the emulator fills shared memory before each block."""
    progress: Callable[[float], None] = lambda fraction: None
    timeout_is_explicit: bool = False
    """Whether the user chose `timeout`, and so has said that a kernel which takes longer hangs."""
    block_order: int = 0
    """As in Conditions."""


class Device(ABC):
    target: Target
    granule: int
    """The unit in which memory is mapped, or 0 if this device cannot leave pages unmapped."""

    @abstractmethod
    def load(self, program: Program, *, sanitize: bool = False) -> Module:
        """Compiles and loads a program. Raises CompileError."""

    def reload(self, module: Module) -> Module:
        """Returns the module with its global variables as they were when it was first loaded."""
        return module

    def with_zeroed_locals(self, module: Module) -> Module | None:
        """Returns a freshly loaded twin of the module in which unset local variables hold zero instead of nonsense.

        Returns None if the device has no control over what they hold.
        """
        return None

    def suspect_locals(self, module: Module) -> Sequence[tuple[str, str]]:
        """Returns the name and the "file:line" of each local variable that may be read before it is set."""
        return ()

    def limits(self, module: Module, entry: int) -> tuple[int, int]:
        """Returns the most threads in a block of this kernel, and its static shared memory, as far as is known."""
        return self.target.facts.launch.block_threads, 0

    def occupancy(self, module: Module, entry: int, threads: int, shared: int) -> int:
        """Returns how many blocks of this kernel one processor holds at once."""
        return self.target.estimated_occupancy(threads, shared)

    @abstractmethod
    def allocate(self, size: int) -> int:
        """Returns the address of `size` bytes of ordinary memory, aligned to 256 bytes."""

    @abstractmethod
    def reserve(self, size: int, mapped: Sequence[range]) -> int:
        """Returns the first of `size` addresses that lie between unmapped ones.

        Only the `mapped` offsets have memory behind them. The size and the offsets are in whole granules.
        """

    @abstractmethod
    def release(self) -> None:
        """Frees everything that was allocated or reserved."""

    @abstractmethod
    def write(self, address: int, data: Array) -> None: ...

    @abstractmethod
    def read(self, address: int, data: Array) -> None: ...

    @abstractmethod
    def copy(self, destination: int, source: int, size: int) -> None: ...

    @abstractmethod
    def run(self, job: Job) -> Observation:
        """Runs the job's launches and waits for them. Raises KernelFailure."""

    @abstractmethod
    def time(self, job: Job, *, cold: bool) -> float:
        """Runs the job once, and returns its time in microseconds. `cold` asks for an empty cache first."""

    def tensor_map(self, extent: Extent | None, box: tuple[int, int]) -> bytes:
        """Returns the buffer's descriptor for the bulk copy engine, or a blank descriptor if there is no buffer."""
        raise UnsupportedError("tensor maps need an NVIDIA GPU from Hopper on")

    def ceilings(self, dtype: DType) -> tuple[float | None, float | None]:
        """Returns the measured GB/s of a plain copy and TFLOP/s of bare arithmetic on `dtype`, or None for each."""
        return None, None

    def throttled_by(self) -> str:
        """Returns what is holding the clocks down just now, or "" if nothing is known to."""
        return ""
