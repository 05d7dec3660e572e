"""An activation function of each element, forward and backward."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np

from ..core.errors import InputError
from ..core.fields import number, size
from ..core.form_fields import form_choice, overwrite
from ..core.marks import also_right, saved
from ..core.operator import Operator
from ..core.planting import NONFINITE
from ..core.probe import Change, Probe, setting
from ..core.trial import Contract
from ..data.generators import Rng, pick
from ..refs import activ
from ..refs.derived import either
from ..refs.dtypes import Array

_ALIASES = {
    "identity": "pass",
    "passthru": "pass",
    "sigmoid": "logistic",
    "softplus": "softrelu",
    "clipped_relu": "clipped",
    "leaky_relu": "leaky",
    "swish": "silu",
}
_PARAMETERS = ((0.25, 1.5, 2.0), (6.0, 0.5, 0.5), (0.01, -2.0, 3.0), (1.7159, 0.6667, 1.0), (2.0, 0.75, -1.5))
"""Values of alpha, beta and gamma that a battery tries. At the defaults of 1, leaky does nothing at all."""
_LANDMARKS = (0.0, 2.0**-14, 1e-3, 0.5, 1, 2, 3, 5, 6, 9, 12, 17, 20.5, 45, 51, 87, 89, 104, 400, 720, 30_000)
"""Kinks, the thresholds at which kernels change formula, and where exp or a square overflows in f16, f32 and f64."""
_WIDE_EXPONENTS = (-12, 8)
_USUAL_RANGE = 4


class Activ(Operator, name="activ"):
    """An activation function of each element, forward and backward."""

    direction: str = form_choice(("forward", "backward"), "Instead of -F. Without either, both run.")
    algorithm: str = form_choice(activ.NAMES, "The function.", default="relu", aliases=_ALIASES)
    source: str | None = form_choice(("x", "y", "both"), "What the backward pass reads beside dy.")
    inplace: bool = overwrite("x", "y")
    count: int = size(307_200, "Elements.")
    alpha: float = number(1.0, "The slope of leaky, the limit of clipped, the scale of elu; see the manual.")
    beta: float = number(1.0, "tanh is beta tanh(alpha x).")
    gamma: float = number(1.0, "power is (alpha + beta x)^gamma.")

    examples = (
        "activ --count 1000000 --algorithm gelu --dtype bf16",
        "activfp16 -n 32 -c 64 -H 56 -W 56 -m 8 -A 0.01 -F 2",
        "activ --count 1:99 --kernel mine.hip",
    )
    self_test_fields = ({"count": 10_001, "algorithm": "gelu"},)
    kernel = (
        "activ_packs.hip",
        "activ_plain.hip",
        "activ_backward_packs.hip",
        "activ_backward_from_y.hip",
        "activ_backward_from_both.hip",
        "activ_backward_plain.hip",
    )
    flattened_size = "count"
    data_sets = ("landmarks", "random", "wide")
    operation_count = "count"
    synonyms: ClassVar = {
        "x": "in inp input src data",
        "y": "out output dst result",
        "dy": "dout gradoutput gradout grad",
        "dx": "dinp gradinput gradin",
        "count": "n size numel len length elements",
        "alpha": "slope negativeslope limit",
    }

    def __post_init__(self) -> None:
        if self.alpha.imag or self.beta.imag or self.gamma.imag:
            raise InputError("activ's alpha, beta and gamma are real")
        unused = {"alpha", "beta", "gamma"}.difference(activ.PARAMETERS.get(self.algorithm, ()))
        self._normalise(**dict.fromkeys(unused, 1.0))
        if self.algorithm == "tanh" and self.direction == "backward" and self.beta == 0:
            raise InputError("the gradient of tanh divides by beta, which is 0")
        if self.source == "y" and self.algorithm in ("leaky", "elu", "clipped") and self.alpha < 0:
            raise InputError(f"with a negative alpha, y does not tell the gradient of {self.algorithm}")
        super().__post_init__()

    @property
    def function(self) -> activ.Activation:
        return activ.Activation(self.algorithm, self.alpha, self.beta, self.gamma)

    def special_values(self, contract: Contract) -> Sequence[float]:
        """`landmarks` has the large values."""
        return NONFINITE

    def shaped(self, data: str, rng: Rng, values: Array) -> Array:
        """Returns one data set's x, made from random values up to 1."""
        if data == "random":
            return values * _USUAL_RANGE
        if data == "wide":
            return np.ldexp(np.copysign(1, values) + values, rng.integers(*_WIDE_EXPONENTS, values.shape, np.int8))
        kinks = [self.alpha / self.beta] if self.beta else []
        landmarks = rng.permutation([sign * each for each in (*_LANDMARKS, *kinks) for sign in (1, -1)])
        # Every third element stays random, so that neighbours differ however the pattern repeats.
        x = np.resize(landmarks.astype(values.dtype), values.shape)
        x[2::3] = values[2::3]
        return x.clip(-_LANDMARKS[-1], _LANDMARKS[-1])

    def has_vanishing_base(self, x: Array) -> Array:
        """Flags where MIOpen's power gives 0, since its base is no more than the type's epsilon."""
        return (self.algorithm == "power") & (self.alpha + self.beta * x <= 2 * self.dtype.roundoff)

    @classmethod
    def aimed_probes(cls, tiles: Mapping[str, int], strict: bool) -> Iterator[Probe]:
        for parameters in (None, *_PARAMETERS):
            for count in (3, 200, 4 * tiles["count"] + 203):
                yield Probe({"count": count}, _changes(parameters) if parameters else (), data=cls.data_sets)
        for count in (3, 4 * tiles["count"] + 203):
            yield Probe({"count": count}, (setting(inplace=True),))

    @classmethod
    def random_changes(cls, rng: Rng, sizes: Mapping[str, int]) -> tuple[Change, ...]:
        return _changes(pick(rng, _PARAMETERS))


def _changes(parameters: Sequence[float]) -> tuple[Change, ...]:
    """Returns a change for each parameter, since a kernel may take only some of them."""
    alpha, beta, gamma = parameters
    return setting(alpha=alpha), setting(beta=beta), setting(gamma=gamma)


class Forward(Activ, direction="forward"):
    def prepare(self, data: str, rng: Rng, /, *inputs: Array) -> Sequence[Array]:
        return [self.shaped(data, rng, inputs[0])]

    def reference(self, x: Array) -> Array:
        return self.function.value(x)

    @also_right("y")
    def zero_at_a_vanishing_base(self, written: Array, x: Array) -> Array:
        return (written == 0) & self.has_vanishing_base(x)


class _Backward(Activ):
    outputs = ("dx",)

    def prepare(self, data: str, rng: Rng, /, *inputs: Array) -> Sequence[Array]:
        dy, x, *y = inputs
        return [dy, self.shaped(data, rng, x), *y]


class FromX(_Backward, direction="backward", source="x"):
    inputs: ClassVar[Sequence[str]] = ("dy", "x")

    def reference(self, dy: Array, x: Array) -> Array:
        return self.function.gradient(dy, x)

    @also_right("dx")
    def zero_at_a_kink(self, written: Array, x: Array) -> Array:
        """At 0, abs has the slope -1 in MIOpen and 0 in PyTorch."""
        return (written == 0) & (self.has_vanishing_base(x) | ((self.algorithm == "abs") & (x == 0)))


class FromY(_Backward, direction="backward", source="y", algorithm=activ.INVERTIBLE):
    inputs = ("dy", "y")

    @saved
    def y(self, y: Array) -> Array:
        """Returns the function of the values that were generated for it. A kernel may flush subnormal inputs."""
        result = self.function.value(y)
        return np.where(np.abs(result) < self.dtype.tiny, 0, result).clip(-self.dtype.largest, self.dtype.largest)

    def reference(self, dy: Array, y: Array) -> Array:
        return self.function.gradient_from_result(dy, y)


class FromBoth(FromX, direction="backward", source="both"):
    """As in MIOpen. A kernel may use either, and y has been rounded."""

    inputs = ("dy", "x", "y")

    @saved
    def y(self, x: Array) -> Array:
        return self.function.value(x).clip(-self.dtype.largest, self.dtype.largest)

    def reference(self, dy: Array, x: Array, y: Array) -> Array:  # type: ignore[override]
        return either(self.function.gradient(dy, x), self.function.gradient_from_both(dy, x, y))
