"""Rotary position embedding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..core.fields import element_type, size
from ..core.form_fields import form_choice, overwrite, presence
from ..core.interface import Arguments, Interface
from ..core.operator import Operator
from ..core.probe import Probe, setting
from ..data.generators import Rng
from ..refs.dtypes import BF16, F16, F32, I32, I64, Array, DType
from ..refs.rope import rotate, rotate_by_full_tables

_SHARED_TABLES = ("half", "interleaved")
_HEADS = ("tokens", "heads", "head_dim")
_BY_POSITION = dict.fromkeys(("cos", "sin"), ("max_position", "head_dim / 2")) | {"positions": ("tokens",)}
_BY_HEAD = dict.fromkeys(("cos", "sin"), ("heads", "head_dim"))
_USUAL_HEAD_DIMS = (64, 80, 96, 128, 256)
_FAR_POSITION = 70_000
"""Past what 16 bits hold."""


class Rope(Operator, name="rope"):
    """Turns each pair of a head's elements by an angle, whose cosine and sine come from tables."""

    direction: str = form_choice(("forward", "backward"), "Backward is the transpose: it turns dy back into dx.")
    algorithm: str = form_choice(
        (*_SHARED_TABLES, "full"),
        "Pairs are half a head apart, or neighbours. full is MIOpen's: neighbours, and tables of a token's shape.",
    )
    table_dtype: DType = element_type(F32, "Of cos and sin.", (F32, F16, BF16))
    index_dtype: DType = element_type(I32, "Of positions.", (I32, I64))
    inplace: bool = overwrite("x", "y")
    with_positions: bool = presence("positions", help="Each token has a position. Without, token t uses row t.")
    tokens: int = size(32, "Of all sequences together.")
    heads: int = size(8, "Of each token.")
    head_dim: int = size(128, "An even number.")
    max_position: int = size("with_positions ? tokens + 61 : tokens", "Rows of each table.")

    types = ("f32", "f16", "bf16")
    fixed_types = {"cos": "table_dtype", "sin": "table_dtype", "positions": "index_dtype"}
    optional = ("positions",)
    constraints = ("head_dim % 2 == 0", "max_position >= (with_positions ? 1 : tokens)")
    independent = ("heads",)
    essential_sizes = ("head_dim",)
    scaled_sizes = ("tokens", "heads")
    operation_count = "3 * tokens * heads * head_dim"
    kernel = ("rope_packed.hip", "rope_plain.hip", "rope_backward_packed.hip", "rope_backward_plain.hip")
    examples = (
        "rope --dtype bf16 --tokens 8192 --heads 32 --head-dim 128 --direction forward",
        "rope --algorithm interleaved --with-positions --max-position 4096 --tokens 1:4",
        "ropefp16 --input 4x8x16x64 -F 0",
    )
    synonyms = {
        "x": "in input q query",
        "y": "out output",
        "cos": "coscache costable freqscos",
        "sin": "sincache sintable freqssin",
        "positions": "pos posids positionids",
        "tokens": "numtokens ntokens seq seqlen t",
        "heads": "numheads nheads nh h",
        "head_dim": "headsize dim d hs",
    }

    def __post_init__(self) -> None:
        if self.algorithm == "full":
            self._normalise(max_position=None)
        super().__post_init__()

    def arguments_for(self, interface: Interface) -> Arguments:
        """A kernel need not know how long the tables are."""
        arguments = super().arguments_for(interface)
        return replace(arguments, needs={name: why for name, why in arguments.needs.items() if name != "max_position"})

    def prepare(self, data: str, rng: Rng, /, *inputs: Array) -> Sequence[Array]:
        """Whole numbers stay in the tables, so that the result is exact. Any other data gets random angles."""
        x, cos, sin, *positions = inputs
        if data != "integers":
            angles = rng.uniform(-np.pi, np.pi, cos.shape)
            cos, sin = np.cos(angles), np.sin(angles)
        if positions:
            positions = [rng.integers(max(self.max_position, 1), size=self.tokens)]
            positions[0][-1:] = self.max_position - 1
        return x, cos, sin, *positions

    @classmethod
    def small_sizes(cls) -> dict[str, int]:
        return {"tokens": 5, "heads": 3, "head_dim": 6}

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        yield from super().aimed_probes(tiles, strict)
        small = cls.small_sizes()
        for head_dim in _USUAL_HEAD_DIMS:
            for with_positions in (False, True):
                yield Probe({"tokens": 7, "heads": 12, "head_dim": head_dim}, (setting(with_positions=with_positions),))
        yield Probe(small, (setting(with_positions=True), setting(max_position=_FAR_POSITION)))

    def _rotated(self, x: Array, cos: Array, sin: Array, positions: Array | None) -> Array:
        rows = np.arange(self.tokens) if positions is None else positions
        return rotate(x, cos[rows][:, None], sin[rows][:, None], interleaved=self.algorithm == "interleaved")


class Forward(Rope, direction="forward", algorithm=_SHARED_TABLES):
    inputs = {"x": _HEADS, **_BY_POSITION}
    outputs = {"y": _HEADS}

    def reference(self, x: Array, cos: Array, sin: Array, positions: Array | None) -> Array:
        return self._rotated(x, cos, sin, positions)


class Backward(Rope, direction="backward", algorithm=_SHARED_TABLES):
    inputs = {"dy": _HEADS, **_BY_POSITION}
    outputs = {"dx": _HEADS}

    def reference(self, dy: Array, cos: Array, sin: Array, positions: Array | None) -> Array:
        return self._rotated(dy, cos, -sin, positions)


class FullForward(Rope, direction="forward", algorithm="full"):
    inputs = {"x": _HEADS, **_BY_HEAD}
    outputs = {"y": _HEADS}

    def reference(self, x: Array, cos: Array, sin: Array) -> Array:
        return rotate_by_full_tables(x, cos, sin)


class FullBackward(Rope, direction="backward", algorithm="full"):
    inputs = {"dy": _HEADS, **_BY_HEAD}
    outputs = {"dx": _HEADS}

    def reference(self, dy: Array, cos: Array, sin: Array) -> Array:
        return rotate_by_full_tables(dy, cos, sin, transposed=True)
