"""One set of inputs for a problem, with what the outputs must then hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ..refs.accuracy import Expected
from ..refs.dtypes import Array, DType

Block: TypeAlias = tuple[slice, ...]


@dataclass(frozen=True)
class Contract:
    """What a kernel's header, and --strict, add to the definition of right."""

    compute: DType | None = None
    assume: frozenset[str] = frozenset()
    strict: bool = False


@dataclass(frozen=True)
class Reference:
    """The right answer for one output, block by block, so that a large one is never held whole."""

    expect: Callable[[Block], Expected]
    blocks: Sequence[Block] = ((),)
    """Together they cover the output."""

    def remembering(self) -> "Reference":
        """The same, but each block is worked out only once."""
        known: dict[str, Expected] = {}

        def expect(block: Block) -> Expected:
            if repr(block) not in known:
                known[repr(block)] = self.expect(block)
            return known[repr(block)]

        return Reference(expect, self.blocks)


@dataclass(frozen=True)
class Trial:
    inputs: Mapping[str, Array]
    """What each buffer holds at first, in the buffer's shape. A buffer that is left out holds poison."""
    outputs: Mapping[str, Reference]


def split(size: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, size, step)]
