"""Softmax along `length` of [outer, length, inner], forward or backward: out = alpha f + beta out."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from ...core.buffer import Buffer, Role
from ...core.errors import InputError
from ...core.fields import element_type, number, secondary_size, spelled_choice
from ...core.interface import Arguments, Declaration, Interface, Number
from ...core.operator import Cost
from ...core.planting import NONFINITE, Spread
from ...core.probe import Change, Probe
from ...core.tensor import Tensor
from ...core.trial import Contract, Reference, Trial
from ...data.generators import Rng, converted, integers, pick, uniform
from ...refs import softmax
from ...refs.accuracy import Expected
from ...refs.blocks import Block
from ...refs.dtypes import F16, F32, FLOATS, Array, DType
from .. import scaling
from ..folding import FoldedOperator
from . import data as softmax_data
from . import probes

_NUMBERED_ALGORITHMS = ("fast", "accurate", "log")
"""In the order of MIOpen's numbers, which kernels get too."""
_FLOPS_PER_ELEMENT = 4
_ALGORITHM_DECLARATIONS = {
    "accurate": Declaration("algorithm: accurate", "the other algorithms", must_fail=("random",)),
    "log": Declaration("algorithm: log", "plain softmax: only its logarithm is checked", must_fail=("random",)),
    "fast": Declaration(
        "algorithm: fast",
        "logits beyond about 20 of either sign, whose exponentials overflow",
        must_fail=("peak", "offset"),
    ),
}


def _names_and_numbers(*names: str) -> dict[str, str]:
    """Returns the spellings of a choice: each name, and its position."""
    return {name: name for name in names} | {str(position): name for position, name in enumerate(names)}


class Softmax(FoldedOperator, name="softmax"):
    """Softmax or log softmax, forward and backward."""

    dtype: DType = element_type(F32, "Element type.", FLOATS)
    direction: str = spelled_choice(
        "forward",
        "Instead of -F. Without either, both run.",
        {"forward": "forward", "backward": "backward"},
        always_shown=True,
    )
    algorithm: str = spelled_choice(
        "accurate",
        "Or 0, 1, 2. fast does not subtract the maximum.",
        _names_and_numbers(*_NUMBERED_ALGORITHMS),
        flags="--algorithm -a",
        always_shown=True,
    )
    n: int | None = secondary_size("Images. [default: 100]", flags="-n --batchsize")
    c: int | None = secondary_size("Channels. [default: 3]", flags="-c --in_channels")
    h: int | None = secondary_size("Height. [default: 32]", flags="-H --in_h")
    w: int | None = secondary_size("Width. [default: 32]", flags="-W --in_w")
    mode: str | None = spelled_choice(
        None,
        "Over each whole image (0) or each pixel's channels (1, the default).",
        _names_and_numbers("instance", "channel"),
        flags="--mode -m",
    )
    layout: str | None = spelled_choice(None, "[default: NCHW]", {"NCHW": "NCHW", "NHWC": "NHWC"}, flags="--layout -L")
    outer: int | None = secondary_size("Instead of a tensor: the size of the axes before the one that is summed,")
    length: int | None = secondary_size("the size of that one,")
    inner: int | None = secondary_size("and that of the axes after it.")
    alpha: float = number(1.0, "Scale of the result.", flags="--alpha -A")
    beta: float = number(0.0, "Scale of what the output held.", flags="--beta -B")

    examples = (
        "softmax -n 1024 -c 32000 -H 1 -W 1",
        "softmaxfp16 -n 128 -c 1 -H 1 -W 1500 --mode instance --algorithm log -F 2",
        "softmax --outer 8 --length 30:34 --kernel mine.hip",
    )
    self_test_fields = ({"outer": 30, "length": 1000}, {"direction": "backward", "n": 2, "c": 19, "h": 5, "w": 8})
    kernel = (
        "softmax_cluster.hip",
        "softmax_rows.hip",
        "softmax_split.hip",
        "softmax_columns_cluster.hip",
        "softmax_columns.hip",
        "softmax_plain.hip",
        "softmax_backward_rows.hip",
        "softmax_backward_split.hip",
        "softmax_backward_columns.hip",
        "softmax_backward_plain.hip",
    )
    directions = ("forward", "backward")
    size_names = ("outer", "length", "inner")
    optional_size = "inner"
    flattened_size = "outer"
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
    data_sets = tuple(dict.fromkeys((*softmax_data.FORWARD_NAMES, *softmax_data.BACKWARD_NAMES, softmax_data.FAR)))
    algorithms = ("accurate", "log", "fast")
    settings = ("algorithm",)
    assumptions = tuple(scaling.OUTPUT_ASSUMPTIONS)

    def __post_init__(self) -> None:
        if self.alpha.imag or self.beta.imag:
            raise InputError("softmax's alpha and beta are real")
        self._normalise(alpha=float(self.alpha), beta=float(self.beta))
        super().__post_init__()

    # Tensors and scalars

    def fold(self) -> tuple[int, int, int]:
        images, channels = self.n or 0, self.c or 0
        pixels = (self.h or 0) * (self.w or 0)
        if self.mode == "instance":
            return images, channels * pixels, 1
        if self.layout == "NCHW":
            return images, channels, pixels
        return images * pixels, channels, 1

    def scalars(self) -> dict[str, Number]:
        algorithm = _NUMBERED_ALGORITHMS.index(self.algorithm)
        return {**self.sizes(), "alpha": self.alpha, "beta": self.beta, "algorithm": algorithm}

    def buffers(self) -> tuple[Buffer, ...]:
        shape = tuple(self.sizes().values())
        *inputs, output = _buffer_names(self.direction)
        roles = dict.fromkeys(inputs, Role.INPUT) | {output: Role.OUTPUT}
        return tuple(
            Buffer.packed(name, self.dtype, role, shape, ("row", "position", "inner")) for name, role in roles.items()
        )

    def cost(self) -> Cost:
        count = math.prod(self.sizes().values())
        passes = len(_buffer_names(self.direction))
        if self.beta != 0:
            passes += 1
        return Cost(_FLOPS_PER_ELEMENT * count, passes * count * self.dtype.size)

    # Data and the reference

    def default_data(self) -> tuple[str, ...]:
        return ("sparse", "random") if self.direction == "forward" else ("integers", "arbitrary", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        if self.direction == "backward":
            return softmax_data.BACKWARD_NAMES
        return (
            softmax_data.FORWARD_NAMES if self.algorithm == "fast" else (*softmax_data.FORWARD_NAMES, softmax_data.FAR)
        )

    def special_values(self, contract: Contract) -> Sequence[float]:
        return NONFINITE

    def nan_spreads(self, contract: Contract) -> Sequence[Spread]:
        """Many right kernels give zeros for a row whose sum is not above 0."""
        return [Spread("x" if self.direction == "forward" else "dy", ("row", "inner"))]

    def make_inputs(self, data: str, rng: Rng, contract: Contract) -> dict[str, Array]:
        shape = tuple(self.sizes().values())
        outer, length, inner = shape
        compute = self.compute_type(contract)
        *names, output = _buffer_names(self.direction)
        data_sets = softmax_data.Forward if self.direction == "forward" else softmax_data.Backward
        if math.prod(shape):
            made = data_sets(outer * inner, length, self.dtype, compute, self.algorithm, contract.strict, rng).make(
                data
            )
        else:
            made = [np.zeros((outer * inner, length)) for _ in names]

        inputs = {}
        for name, rows in zip(names, made, strict=True):
            if F16 in (self.dtype, compute):  # A kernel may flush subnormal inputs.
                rows = np.where(np.abs(rows) < F16.tiny, 0, rows)
            inputs[name] = converted(rows.reshape(outer, inner, length).transpose(0, 2, 1), self.dtype.numpy)

        def make_old_output() -> Array:
            """Returns values about as large as the result, so that neither hides the other."""
            if data == "integers":
                return integers(rng, shape, self.dtype, 7)
            return uniform(rng, shape, self.dtype) * (1 if self.algorithm == "log" else 2.0**-4)

        old = scaling.old_output(shape, self.dtype, self.beta, contract, make_old_output)
        return inputs if old is None else inputs | {output: old}

    def make_trial(self, inputs: Mapping[str, Array], contract: Contract, data: str = "") -> Trial:
        output = _buffer_names(self.direction)[-1]
        compute, is_log = self.compute_type(contract), self.algorithm == "log"

        def expect(block: Block) -> Expected:
            old = inputs[output][block] if output in inputs else None
            if self.direction == "forward":
                x = inputs["x"][block]
                return softmax.forward(x, old, self.alpha, self.beta, compute, log=is_log, strict=contract.strict)
            y, dy = inputs["y"][block], inputs["dy"][block]
            return softmax.backward(y, dy, old, self.alpha, self.beta, compute, log=is_log, integers=data == "integers")

        return Trial(inputs, {output: Reference(expect, softmax.blocks(*self.sizes().values()))})

    # Meeting a subject

    @classmethod
    def required_names(cls, interface: Interface) -> tuple[str, ...]:
        return (*_buffer_names(_direction_of(interface)), "outer", "length")

    @classmethod
    def forms_for(cls, interface: Interface) -> list[dict[str, Any]]:
        direction = _direction_of(interface)
        return [{"dtype": interface.dtype, "direction": direction, "algorithm": name} for name in interface.algorithms]

    def arguments_for(self, interface: Interface) -> Arguments:
        if _direction_of(interface) != self.direction:
            return Arguments(refusal=f"it is a {_direction_of(interface)} kernel")
        algorithm = next((name for name in self._fitting_algorithms() if name in interface.algorithms), None)
        if algorithm is None:
            declared = " ".join(interface.algorithms)
            return Arguments(refusal=f"the algorithm is {self.algorithm}, and it has 'algorithm: {declared}'")
        if "x" in interface.buffers and self.direction == "backward":
            return Arguments(refusal="it takes x, but the gradient is worked out from y and dy alone")
        scalars = self.scalars() | {"algorithm": _NUMBERED_ALGORITHMS.index(algorithm)}
        needs = {name: f"{name} is {text}" for name, text in scaling.unusual_scales(self.alpha, self.beta).items()}
        if scalars["inner"] != 1:
            needs["inner"] = f"inner is {scalars['inner']}"
        return Arguments(scalars, {name: name for name in _buffer_names(self.direction)}, needs)

    def _fitting_algorithms(self) -> tuple[str, ...]:
        """Returns the algorithms that solve this problem. accurate will do for fast, and they have one gradient."""
        if self.algorithm == "fast":
            return "fast", "accurate"
        if self.algorithm == "accurate" and self.direction == "backward":
            return "accurate", "fast"
        return (self.algorithm,)

    def declarations_for(self, interface: Interface, contract: Contract) -> list[Declaration]:
        others = [name for name in self.algorithms if name not in interface.algorithms]
        return [
            *scaling.output_declarations(self.beta),
            *super().declarations_for(interface, contract),
            *(_ALGORITHM_DECLARATIONS[name] for name in others),
        ]

    # The battery

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        return probes.aimed(tiles)

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return scaling.set_scales(*pick(rng, (scaling.NO_SCALING, *scaling.SCALES[:6])))

    @classmethod
    def random_form(cls, rng: Rng) -> dict[str, Any]:
        return {"direction": pick(rng, cls.directions), "algorithm": pick(rng, cls.algorithms)}

    def simplifications(self) -> list[dict[str, Any]]:
        return scaling.simplifications(self.beta)

    # As a step of a chain

    @classmethod
    def step_inputs(cls) -> tuple[str, ...]:
        return ("x",)

    @classmethod
    def as_step(cls, tensors: Sequence[Tensor], settings: Mapping[str, Any]) -> tuple[Self, Tensor]:
        (x,) = tensors
        if not x.is_contiguous:
            raise InputError(f"softmax needs contiguous input, and this is {x}; put the step 'contiguous' before it")
        return cls(outer=math.prod(x.shape[:-1]), length=math.prod(x.shape[-1:]), **settings), Tensor(x.shape)

    # In words

    def form_text(self) -> str:
        return f"{super().form_text()} {self.direction} {self.algorithm}"

    def shape_text(self) -> str:
        if self.is_folded:
            words = [self.folded_text()]
        else:
            words = [f"n={self.n} c={self.c} h={self.h} w={self.w} {self.mode}"]
            if self.layout == "NHWC":
                words.append("NHWC")
        words += [f"{name}={text}" for name, text in scaling.unusual_scales(self.alpha, self.beta).items()]
        return " ".join(words)


def _buffer_names(direction: str) -> tuple[str, ...]:
    """Returns the inputs, and last the output."""
    return ("x", "y") if direction == "forward" else ("y", "dy", "dx")


def _direction_of(interface: Interface) -> str:
    return "backward" if "dy" in interface.buffers or "dx" in interface.buffers else "forward"
