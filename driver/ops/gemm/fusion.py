"""What a gemm may do besides its product, and which of that a kernel does.

Each feature is a field of the problem. A kernel that names the feature's switch takes every value of it. For any
other kernel, its pointers and its header fix one value.
"""

from typing import Any

from ...core.errors import InputError
from ...core.interface import Declaration, Interface
from ...refs.dtypes import BF16, F16, FP8, DType

SCALE_KINDS = ("none", "tensor", "vector", "block", "tile")
ACTIVATIONS = ("none", "relu", "gelu", "gelu_tanh", "silu")
"""A kernel gets the position of a word."""
SCALE_BLOCK = 128
"""The elements along k, and for a tile along m or n too, that share a scale."""

SWITCHES = {
    "b_dtype": "b_dtype",
    "scale_a": "scaling_a",
    "scale_b": "scaling_b",
    "scale_d": "has_scale_d",
    "bias": "has_bias",
    "bias_dtype": "bias_dtype",
    "activation": "activation",
}
"""Each feature, with the name by which a kernel asks for its value."""
_WHEN_ON = {"scale_a": "vector", "scale_b": "vector", "scale_d": True, "bias": True, "activation": "silu"}
_USUAL_SCALES = (
    *(("vector", "vector"), ("vector", "tensor"), ("tensor", "vector")),
    *(("block", "tile"), ("block", "block"), ("tile", "tile")),
)
"""For A and for B, the most usual first."""


def may_be_mixed(a: DType, b: DType) -> bool:
    """Returns whether A and B may have these two types, which differ."""
    return (a.is_fp8 or b.is_fp8) and {a, b} <= {F16, BF16, *FP8}


def values_taken(interface: Interface) -> dict[str, tuple[Any, ...]]:
    """Returns the values that a kernel takes, for each feature that it has no switch for. None is off, or the usual."""
    lines = dict(interface.own_lines)
    scale_a, scale_b = _scale_kinds(lines.get("scales", ("tensor",)))
    when_present = {"scale_a": scale_a, "scale_b": scale_b, "scale_d": True, "bias": True}
    taken: dict[str, tuple[Any, ...]] = {}
    for name, value in when_present.items():
        if name in interface.buffers and value == "none":
            raise InputError(f"it takes '{name}', but its 'scales' line says that there is none")
        if name not in interface.buffers:
            taken[name] = (None,)
        elif SWITCHES[name] not in interface.scalars or (name in ("scale_a", "scale_b") and "scales" in lines):
            taken[name] = (value,)

    if "activation" in lines or "activation" not in interface.scalars:
        taken["activation"] = tuple(None if word == "none" else word for word in lines.get("activation", ("none",)))

    b, bias = (_pointee(interface, name) for name in ("b_dtype", "bias_dtype"))
    if "b_dtype" not in interface.scalars:  # A pointer of any other type only carries the bits.
        taken["b_dtype"] = (b if b and b != interface.dtype and may_be_mixed(interface.dtype, b) else None,)
    if "bias_dtype" not in interface.scalars and "bias" in interface.buffers:
        taken["bias_dtype"] = (bias if bias and bias.kind == "float" else None,)
    return taken


def switched_on(interface: Interface) -> dict[str, Any]:
    """Returns a value other than "off" for each feature that a kernel has a switch for."""
    taken = values_taken(interface)
    return {name: value for name, value in _WHEN_ON.items() if name not in taken}


def scale_declarations(interface: Interface) -> list[Declaration]:
    """Returns the `scales` lines that a kernel may lack, if it takes scales and does not say of which kind."""
    taken = values_taken(interface)
    present = [at for at, name in enumerate(("scale_a", "scale_b")) if taken.get(name) == ("tensor",)]
    if "scales" in dict(interface.own_lines):
        return []
    lines = dict.fromkeys(" ".join(dict.fromkeys(kinds[at] for at in present)) for kinds in _USUAL_SCALES)
    several_blocks = tuple((name, SCALE_BLOCK + 8) for name in "mnk")
    gives_up = "one scale for the whole of a matrix"
    return [
        Declaration(f"scales: {words}", gives_up, ("random",), is_about_shapes=True, telling_sizes=several_blocks)
        for words in lines
        if words not in ("", "tensor")
    ]


def _scale_kinds(words: tuple[str, ...]) -> tuple[str, str]:
    if len(words) not in (1, 2):
        raise InputError(f"'scales' takes one word for A and then one for B, not {len(words)}")
    return words[0], words[-1]


def _pointee(interface: Interface, field: str) -> DType | None:
    """Returns the type that a tensor's pointer has, or shares with A or with D."""
    pointee = dict(interface.pointees).get(field)
    if isinstance(pointee, str):
        return interface.type_of(pointee) if pointee in ("dtype", "out_dtype") else None
    return pointee
