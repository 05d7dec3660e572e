"""Gated linear units, as in the feed-forward layers of language models."""

from collections.abc import Sequence

import numpy as np

from ..core.fields import size
from ..core.form_fields import form_choice, overwrite
from ..core.operator import Operator
from ..core.trial import Contract
from ..data import row_kinds
from ..data.generators import Rng
from ..refs.activ import Activation
from ..refs.derived import may_round
from ..refs.dtypes import Array

_BEND = 8
"""Within this distance of 0 the activations bend, and differ from each other."""
_PAST_OVERFLOW = 200
"""exp overflows f32 at 89, and so does a tanh made of exp(2 x) from a gate of about 10."""


class Glu(Operator, name="glu"):
    """y = activation(gate) * up, where a row of x is the gate and then the value, or the two are tensors."""

    algorithm: str = form_choice(("silu", "gelu", "gelu_tanh"), "The activation.")
    source: str = form_choice(("x", "gate"), "One input x, or the two inputs gate and up.")
    inplace: bool = overwrite("gate", "y")
    rows: int = size(64, "Rows of y.")
    cols: int = size(1000, "The length of each row of y.")

    outputs = {"y": ("rows", "cols")}
    independent = ("rows",)
    operation_count = "5 * rows * cols"
    data_sets = (*row_kinds.NAMES, "bend", "tails")
    kernel = ("glu_packed.hip", "glu_plain.hip", "glu_split_packed.hip", "glu_split_plain.hip")
    examples = (
        "glu --dtype bf16 --rows 8192 --cols 4096",
        "glu --algorithm gelu_tanh --source gate --cols 30:34",
        "glu --rows 4 --kernel mine.hip",
    )
    flattened_size = "rows"
    synonyms = {
        "x": "in inp input gateup",
        "y": "out output dst",
        "gate": "a g x1",
        "up": "b u value x2",
        "rows": "tokens numtokens ntokens m batch",
        "cols": "d n dim hidden hiddensize intermediate",
    }

    def default_data(self) -> tuple[str, ...]:
        return ("bend", "tails", "random")

    def usable_data(self, contract: Contract) -> tuple[str, ...]:
        """Nothing is summed, so the rows that `mixed` has of these kinds are enough."""
        return tuple(name for name in self.data_sets if name not in ("sparse", "zero", "constant"))

    def prepare(self, data: str, rng: Rng, /, *inputs: Array) -> Sequence[Array]:
        gate = inputs[0][:, : self.cols]
        if data == "bend":
            gate *= _BEND
        elif data == "tails":
            gate *= _PAST_OVERFLOW ** np.sqrt(rng.random(gate.shape, np.float32))
        return inputs

    def _gated(self, gate: Array, up: Array) -> Array:
        """Many kernels round the activation first, as two separate kernels would."""
        return may_round(Activation(self.algorithm).value(gate)) * up


class Joined(Glu, source="x"):
    inputs = {"x": ("rows", "2 * cols")}

    def reference(self, x: Array) -> Array:
        return self._gated(x[:, : self.cols], x[:, self.cols :])


class Split(Glu, source="gate"):
    inputs = {"gate": ("rows", "cols"), "up": ("rows", "cols")}

    def reference(self, gate: Array, up: Array) -> Array:
        return self._gated(gate, up)
