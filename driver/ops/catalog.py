"""Every operator by name: the built-in ones, those in plugin files, and those that installed packages announce.

Nothing here imports NumPy or an operator before it is asked for, so that --help stays quick.
"""

import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core import registry
from ..plugins.loading import Loader

if TYPE_CHECKING:
    from ..core.operator import Operator


class BuiltIn(NamedTuple):
    module: str
    """The file or folder in `ops` that defines it."""
    summary: str = ""
    """Its line in --help. The small steps of a chain have none."""


BUILT_IN = {
    "neg": BuiltIn("steps"),
    "abs": BuiltIn("steps"),
    "relu": BuiltIn("steps"),
    "contiguous": BuiltIn("steps"),
    "permute": BuiltIn("steps"),
    "gemm": BuiltIn("gemm", "Verify and time a matrix product."),
    "transpose": BuiltIn("transpose", "Verify and time a change of layout."),
    "softmax": BuiltIn("softmax", "Verify and time softmax, forward and backward."),
    "getitem": BuiltIn("getitem", "Verify and time the gradient of indexing."),
    "activ": BuiltIn("activ", "Verify and time an activation function, forward and backward."),
    "pool": BuiltIn("pool", "Verify and time max or average pooling, forward and backward."),
    "reduce": BuiltIn("reduce", "Verify and time a sum, a norm or an extreme over some axes."),
    "rmsnorm": BuiltIn("norms", "Verify and time RMS normalisation, forward and backward."),
    "layernorm": BuiltIn("norms", "Verify and time layer normalisation, forward and backward."),
    "groupnorm": BuiltIn("norms", "Verify and time group normalisation."),
    "bnorm": BuiltIn("norms", "Verify and time batch normalisation, forward and backward."),
    "conv": BuiltIn("conv", "Verify and time a convolution and its gradients."),
    "glu": BuiltIn("glu", "Verify and time a gated activation."),
    "rope": BuiltIn("rope", "Verify and time rotary position embedding."),
    "quantize": BuiltIn("quantize", "Verify and time quantisation to i8 or fp8."),
    "attention": BuiltIn("attention", "Verify and time attention, forward."),
}


def split_type_suffix(name: str) -> tuple[str, str | None]:
    """Returns the operator and the type in a name such as gemmfp16, as MIOpenDriver has them; or the name and None."""
    match = re.fullmatch(r"(\w+?)(b?fp16|fp32|fp64)", name)
    if match and name not in registry.user_defined and match[1] in BUILT_IN and BUILT_IN[match[1]].summary:
        return match[1], match[2]
    return name, None


class Catalog(Mapping[str, "type[Operator]"]):
    """A user's operator wins over a built-in one of the same name, unless that name is reserved."""

    def __init__(self) -> None:
        self._loader = Loader()

    def __getitem__(self, name: str) -> "type[Operator]":
        if users := self.user_defined(name):
            return users
        import_module(f".{BUILT_IN[name].module}", __package__)
        return registry.built_in[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**BUILT_IN, **registry.user_defined})

    def __len__(self) -> int:
        return len(BUILT_IN.keys() | registry.user_defined.keys())

    def user_defined(self, name: str) -> "type[Operator] | None":
        """Returns the user's operator of this name. Installed packages are asked only now, since that takes time."""
        if name not in registry.RESERVED_NAMES and name not in registry.user_defined:
            self._loader.load_installed()
        return registry.user_defined.get(name)

    def load_file(self, path: Path) -> None:
        self._loader.load_file(path)

    def load_installed(self) -> None:
        self._loader.load_installed()

    def data_sets(self) -> list[str]:
        """Returns the name of every data set that some operator has."""
        return list(dict.fromkeys(name for operator in self.values() for name in operator.data_sets))

    def record_keys(self) -> list[str]:
        """Returns every key that the record of some operator's problem can have."""
        return [key for operator in self.values() for key in operator.record_keys()]


OPERATORS = Catalog()
