"""Softmax along `length` of [outer, length, inner], forward or backward: out = alpha f + beta out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from ..core.buffer import Buffer, Role
from ..core.errors import InputError
from ..core.fields import choice, element_type, number, size
from ..core.problem import Call, Cost, Number, Traits, Wish
from ..core.tensor import Tensor
from ..core.trial import Contract, Trial
from ..refs.dtypes import F32, FLOATS, Array, DType
from . import softmax_data
from .data import SCALES, Rng, aligned, pick, ragged, scale_needs, scale_text, scaling
from .folding import FoldedProblem

_ALGORITHMS = ("fast", "accurate", "log")  # In the order of MIOpen's numbers, which kernels get too.


def _numbered(*names: str) -> dict[str, str]:
    return {name: name for name in names} | {str(number): name for number, name in enumerate(names)}


@dataclass(frozen=True)
class Softmax(FoldedProblem):
    op = "softmax"
    summary = "Softmax or log softmax, forward and backward."
    examples = (
        "softmax -n 1024 -c 32000 -H 1 -W 1",
        "softmaxfp16 -n 128 -c 1 -H 1 -W 1500 --mode instance --algorithm log -F 2",
        "softmax --outer 8 --length 30:34 --kernel mine.hip",
    )
    directions = ("forward", "backward")
    size_names = ("outer", "length", "inner")
    optional_size = "inner"
    essential_sizes = ("length",)
    tensor_defaults: ClassVar = {"n": 100, "c": 3, "h": 32, "w": 32, "mode": "channel", "layout": "NCHW"}
    folded_defaults: ClassVar = {"outer": 100, "length": 1000, "inner": 1}
    buffer_types: ClassVar = dict.fromkeys(("x", "y", "dy", "dx"), "dtype")
    synonyms: ClassVar = {
        "x": "in inp input src logits",
        "y": "out output dst probs result",
        "dy": "dout gradoutput gradout grad",
        "dx": "dinp gradinput gradin",
        "outer": "rows nrows n m batch batchsize b",
        "length": "cols ncols c d dim len size classes width k n",
    }
    data_sets = softmax_data.NAMES
    algorithms = ("accurate", "log", "fast")
    step_settings = ("algorithm",)
    assumptions = ("finite-output", "zero-output")

    dtype: DType = element_type(F32, "--dtype", "Element type.", FLOATS)
    direction: str = choice(
        "forward",
        "--direction",
        "Instead of -F. Without either, both run.",
        {name: name for name in directions},
        always_shown=True,
    )
    algorithm: str = choice(
        "accurate",
        "--algorithm -a",
        "Or 0, 1, 2. fast does not subtract the maximum.",
        _numbered(*_ALGORITHMS),
        always_shown=True,
    )
    n: int | None = size(None, "-n --batchsize", "Images. [default: 100]")
    c: int | None = size(None, "-c --in_channels", "Channels. [default: 3]")
    h: int | None = size(None, "-H --in_h", "Height. [default: 32]")
    w: int | None = size(None, "-W --in_w", "Width. [default: 32]")
    mode: str | None = choice(
        None,
        "--mode -m",
        "Over each whole image (0) or each pixel's channels (1, the default).",
        _numbered("instance", "channel"),
    )
    layout: str | None = choice(None, "--layout -L", "[default: NCHW]", {"NCHW": "NCHW", "NHWC": "NHWC"})
    outer: int | None = size(
        None, "--outer", "Instead of a tensor: the size of the axes before the one that is summed,"
    )
    length: int | None = size(None, "--length", "the size of that one,")
    inner: int | None = size(None, "--inner", "and that of the axes after it.")
    alpha: float = number(1.0, "--alpha -A", "Scale of the result.")
    beta: float = number(0.0, "--beta -B", "Scale of what the output held.")

    def __post_init__(self) -> None:
        if self.alpha.imag or self.beta.imag:
            raise InputError("softmax's alpha and beta are real")
        self._set(alpha=float(self.alpha), beta=float(self.beta))
        super().__post_init__()

    def fold(self) -> tuple[int, int, int]:
        n, c, pixels = self.n or 0, self.c or 0, (self.h or 0) * (self.w or 0)
        if self.mode == "instance":
            return n, c * pixels, 1
        return (n, c, pixels) if self.layout == "NCHW" else (n * pixels, c, 1)

    @property
    def buffer_names(self) -> tuple[str, ...]:
        """The output comes last."""
        return ("x", "y") if self.direction == "forward" else ("y", "dy", "dx")

    def scalars(self) -> dict[str, Number]:
        return {**self.sizes(), "alpha": self.alpha, "beta": self.beta, "algorithm": _ALGORITHMS.index(self.algorithm)}

    def buffers(self) -> tuple[Buffer, ...]:
        shape, names = tuple(self.sizes().values()), self.buffer_names
        roles = [Role.INPUT] * (len(names) - 1) + [Role.OUTPUT]
        return tuple(
            Buffer.packed(name, self.dtype, role, shape, ("row", "position", "inner"))
            for name, role in zip(names, roles, strict=True)
        )

    def default_data(self) -> tuple[str, ...]:
        return ("sparse", "random") if self.direction == "forward" else ("integers", "arbitrary", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        return softmax_data.usable(self, contract)

    def trial(self, data: str, rng: Rng, contract: Contract) -> Trial:
        return softmax_data.trial(self, data, rng, contract)

    def cost(self) -> Cost:
        count = math.prod(self.sizes().values())
        return Cost(4 * count, (len(self.buffer_names) + (self.beta != 0)) * count * self.dtype.size)

    def shape_text(self) -> str:
        if self.is_folded:
            shape = " ".join(f"{name}={size}" for name, size in self.sizes().items() if (name, size) != ("inner", 1))
        else:
            shape = f"n={self.n} c={self.c} h={self.h} w={self.w} {self.mode}" + " NHWC" * (self.layout == "NHWC")
        return " ".join([shape, *scale_text(self.alpha, self.beta)])

    def form_text(self) -> str:
        return f"{super().form_text()} {self.direction} {self.algorithm}"

    @classmethod
    def required_names(cls, traits: Traits) -> tuple[str, ...]:
        return (*cls(direction=_direction(traits)).buffer_names, "outer", "length")

    @classmethod
    def unsaid(cls, traits: Traits) -> list[dict[str, Any]]:
        return [
            {"dtype": traits.dtype, "direction": _direction(traits), "algorithm": name} for name in traits.algorithms
        ]

    def call(self, traits: Traits) -> Call:
        # What is accurate is good enough for fast, and the two have one gradient.
        alike = {"fast": "accurate", "accurate": "fast" if self.direction == "backward" else ""}.get(self.algorithm)
        algorithm = next((name for name in (self.algorithm, alike) if name in traits.algorithms), None)
        if _direction(traits) != self.direction:
            return Call({}, {}, refusal=f"it is a {_direction(traits)} kernel")
        if algorithm is None:
            return Call(
                {},
                {},
                refusal=f"the algorithm is {self.algorithm}, and it has 'algorithm: {' '.join(traits.algorithms)}'",
            )
        if "x" in traits.buffers and self.direction == "backward":
            return Call({}, {}, refusal="it takes x, but the gradient is worked out from y and dy alone")
        inner = self.sizes()["inner"]
        needs = scale_needs(self.alpha, self.beta) | ({"inner": f"inner is {inner}"} if inner != 1 else {})
        scalars = self.scalars() | {"algorithm": _ALGORITHMS.index(algorithm)}
        return Call(scalars, {name: name for name in self.buffer_names}, needs)

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return ("x",)

    @classmethod
    def as_step(cls, tensors: Sequence[Tensor], settings: Mapping[str, Any]) -> tuple[Self, Tensor]:
        (x,) = tensors
        if not x.is_contiguous:
            raise InputError(f"softmax needs contiguous input, and this is {x}; put the step 'contiguous' before it")
        return cls(outer=math.prod(x.shape[:-1]), length=math.prod(x.shape[-1:]), **settings), Tensor(x.shape)

    def trial_on(self, inputs: Mapping[str, Array], contract: Contract) -> Trial:
        return softmax_data.trial_on(self, inputs, contract)

    def simplifications(self) -> list[dict[str, Any]]:
        return [{"beta": 0}, *[{"beta": 1}] * (self.beta != 0), {"alpha": 1}]

    @classmethod
    def draw(cls, rng: Rng, sizes: Mapping[str, int]) -> Wish:
        return Wish(sizes, scaling(*pick(rng, ((1, 0), *SCALES[:6]))))

    @classmethod
    def draw_form(cls, rng: Rng) -> dict[str, Any]:
        return {"direction": pick(rng, cls.directions), "algorithm": pick(rng, cls.algorithms)}

    @classmethod
    def wishes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
        rows, inners = ragged(tiles["outer"], 3), (1, 3, aligned(tiles["inner"]), ragged(tiles["inner"], 5))
        for inner in inners:
            for length in (7, 385, 512) if inner < 8 else (7, 40):
                for alpha, beta in ((1, 0), *SCALES):
                    yield Wish(
                        {"outer": rows if inner == 1 else 2, "length": length, "inner": inner}, scaling(alpha, beta)
                    )
        for length in (33, 64, 67, 131, 256, 300, 1030):  # With as many rows as places, the peak visits every lane.
            yield Wish({"outer": length, "length": length, "inner": 1}, data=("peak", "integers"))
        # Long rows take other paths, which scale and mask for themselves.
        for length in (1027, 2048, 4100, 8200, 33000):
            yield Wish(
                {"outer": 9, "length": length, "inner": 1}, scaling(-0.5, 2), data=("sparse", "masked", "integers")
            )
            yield Wish({"outer": 9, "length": length, "inner": 1}, data=("peak", "offset", "masked", "uniform"))
            yield Wish({"outer": 2, "length": length, "inner": 3}, scaling(2, 0), data=("sparse", "peak", "integers"))


def _direction(traits: Traits) -> str:
    return "backward" if "dy" in traits.buffers or "dx" in traits.buffers else "forward"
