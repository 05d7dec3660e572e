"""One set of inputs for a problem, with what the outputs must then hold."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..refs.accuracy import Expected
from ..refs.blocks import Block
from ..refs.dtypes import Array, DType

_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Contract:
    """What a kernel's header, and --strict, add to the definition of right."""

    compute: DType | None = None
    assume: frozenset[str] = frozenset()
    strict: bool = False
    left_out: frozenset[str] = frozenset()
    """The optional tensors that the kernel does not take."""
    has_short_fp8_sums: bool = False
    """The subject may multiply fp8 on matrix units whose sums have fewer bits than f32. The worker finds that out."""


@dataclass(frozen=True)
class Reference:
    """The right answer for one output, block by block, so that a large one is never held whole."""

    expect: Callable[[Block], Expected]
    blocks: Sequence[Block] = ((),)
    """Together they cover the output."""
    share: float = 1.0
    """Of the blocks, how many are judged."""
    turn: int = 0
    """Successive turns take other blocks, so that a few data sets reach them all."""

    @classmethod
    def of(cls, expected: Expected) -> "Reference":
        """Returns a reference of one block, which is already worked out."""
        return cls(lambda block: expected)

    def judged_blocks(self) -> list[Block]:
        """Returns the first block, the last, and `share` of the others, spread evenly but with no period."""
        ends, start = (0, len(self.blocks) - 1), self.turn * self.share % 1
        numbered = enumerate(self.blocks)
        return [block for at, block in numbered if at in ends or (at * _GOLDEN_RATIO + 1 - start) % 1 < self.share]

    def cached(self) -> "Reference":
        """Returns the same reference, but one that works each block out only once."""
        known: dict[str, Expected] = {}

        def expect(block: Block) -> Expected:
            key = repr(block)  # A slice cannot be hashed before Python 3.12.
            if key not in known:
                known[key] = self.expect(block)
            return known[key]

        return replace(self, expect=expect)


@dataclass(frozen=True)
class Trial:
    inputs: Mapping[str, Array]
    """What each buffer holds at first, in the buffer's shape. A buffer that is left out holds poison."""
    outputs: Mapping[str, Reference]
    reference_operations: int = 0
    """What working out the outputs and their bounds took, if that was counted."""
