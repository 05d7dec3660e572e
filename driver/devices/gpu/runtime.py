"""What a vendor's adapter offers, and compiling through it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ... import __version__
from ...core.buffer import Extent
from ...core.cache import cached
from ...core.errors import UnavailableError
from ...core.plan import Dim3, Program
from ...core.target import Target, Version
from ..arguments import translation_unit
from ..base import multiplies_fp8
from ..tensor_maps import TiledTensor


class UnknownArchitectureError(UnavailableError):
    """The installed compiler cannot compile for an architecture."""

    def __init__(self, compiler: str, arch: str) -> None:
        super().__init__(compiler, arch)

    def __str__(self) -> str:
        compiler, arch = self.args
        return f"{compiler} does not know the architecture {arch}"


@dataclass(frozen=True)
class Compiled:
    binary: bytes
    symbols: list[str]
    """One for each entry."""
    log: str = ""
    may_multiply_fp8: bool = True


@dataclass(frozen=True)
class Resources:
    """What one kernel needs of a GPU."""

    registers: int
    """Of one thread. On AMD: the vector registers, accumulators included."""
    scalar_registers: int | None
    spills: int
    """How many registers are kept in memory instead."""
    shared_bytes: int
    """Static only."""
    scratch_bytes: int
    wave: int
    assembly: str | None


class Runtime(ABC):
    """A vendor's calls. A failure raises KernelFailure if a kernel caused it, and otherwise UnavailableError."""

    @abstractmethod
    def targets(self) -> list[Target]: ...
    @abstractmethod
    def compiler(self) -> str:
        """Returns the compiler's name and version, as text."""

    @abstractmethod
    def toolkit(self) -> Version:
        """Returns the compiler's version."""

    @abstractmethod
    def compile(self, source: str, program: Program, target: Target) -> Compiled:
        """Returns the compiled program, or raises CompileError. This needs no GPU."""

    @abstractmethod
    def resources(self, compiled: Compiled, symbol: str, target: Target, *, assembly: bool) -> Resources: ...

    @abstractmethod
    def select(self, index: int) -> None: ...
    @abstractmethod
    def l2_size(self) -> int: ...
    @abstractmethod
    def load(self, binary: bytes, symbols: Sequence[str], cleanup: ExitStack) -> list[Any]:
        """Returns a function for each symbol. The caller keeps `binary` alive until `cleanup` has unloaded it."""

    @abstractmethod
    def limits(self, function: Any) -> tuple[int, int]:
        """Returns the most threads in a block, and the bytes of static shared memory."""

    @abstractmethod
    def occupancy(self, function: Any, threads: int, shared: int) -> int:
        """Returns how many blocks one processor holds at once."""

    @abstractmethod
    def allow_shared(self, function: Any, size: int) -> None: ...
    @abstractmethod
    def launch(self, function: Any, grid: Dim3, block: Dim3, shared: int, arguments: int) -> None:
        """`arguments` is the address of an array of pointers to the values."""

    @abstractmethod
    def is_idle(self) -> bool: ...

    def locate_fault(self, extents: Sequence[Extent]) -> str | None:
        """Returns where the faulting access was, in words, if the vendor tells."""
        return None

    @abstractmethod
    def allocate(self, size: int) -> int: ...
    @abstractmethod
    def free(self, address: int) -> None: ...
    @abstractmethod
    def allocate_pinned(self, size: int) -> int: ...
    @abstractmethod
    def to_device(self, address: int, host: int, size: int) -> None: ...
    @abstractmethod
    def to_host(self, host: int, address: int, size: int) -> None: ...
    @abstractmethod
    def copy(self, destination: int, source: int, size: int) -> None: ...

    @abstractmethod
    def granule(self) -> int:
        """Returns the unit in which memory is mapped, or 0 if there is no virtual memory."""

    @abstractmethod
    def reserve(self, size: int, cleanup: ExitStack) -> int: ...
    @abstractmethod
    def map(self, parts: Sequence[range], cleanup: ExitStack) -> None:
        """Puts memory behind these ranges of addresses, which are all that one reservation will have."""

    def tensor_map(self, tensor: TiledTensor) -> bytes:
        """Returns NVIDIA's descriptor."""
        raise NotImplementedError

    def throttled_by(self) -> str:
        """Returns what holds the clocks down just now, if anything does and the vendor tells."""
        return ""

    @abstractmethod
    def event(self) -> Any: ...
    @abstractmethod
    def record(self, event: Any) -> None: ...
    @abstractmethod
    def elapsed_ms(self, start: Any, end: Any) -> float: ...


def build(runtime: Runtime, program: Program, target: Target) -> Compiled:
    """Returns the compiled program, from the cache if it is there."""
    if program.binary or program.is_ptx:
        binary = program.binary or program.source.encode() + b"\0"
        may_multiply_fp8 = bool(program.binary) or multiplies_fp8(program.source)
        return Compiled(binary, list(program.entries), program.report, may_multiply_fp8)
    source = translation_unit(program, target)

    def compile_and_join() -> bytes:
        compiled = runtime.compile(source, program, target)
        return (
            json.dumps([compiled.symbols, compiled.log, compiled.may_multiply_fp8]).encode() + b"\n" + compiled.binary
        )

    joined, _ = cached((__version__, runtime.compiler(), target.compiler_arch, source), compile_and_join)
    head, _, binary = joined.partition(b"\n")
    return Compiled(binary, *json.loads(head))
