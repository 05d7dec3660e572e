"""Turning the class that a user writes into a Problem: its fields, and all that follows from them."""

import dataclasses
import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import fields
from ..core.errors import InputError, PluginError
from ..core.fields import Field, fields_of, parse_dtype, parse_shape, parse_sizes, show_shape, show_sizes
from ..core.paths import KERNELS
from ..refs.declared import Ulps
from .registry import OPERATORS
from .user_code import calling_line

if TYPE_CHECKING:
    from .custom import Operator

_TAKEN_LETTERS = "hitwFIV"
_ANY_SHAPE = {
    "shape": ((64, 64), Field(("--shape",), "Of the input.", "AxB", parse_shape, show_shape, always_shown=True)),
    "strides": ((), Field(("--strides",), "Of the input, if it is not packed.", "N,N", parse_sizes, show_sizes)),
}


@dataclass(frozen=True)
class _Declared:
    """A field that has yet to learn its name."""

    default: Any
    help: str
    is_size: bool


def size(default: int, help: str = "") -> Any:
    """Declares a size. It becomes a flag that takes ranges, a kernel parameter, and a thing that `check` varies."""
    return _Declared(fields.parse_size(str(default)), help, is_size=True)


def number(default: float, help: str = "") -> Any:
    """Declares a number, such as an epsilon. It becomes a flag and a kernel parameter."""
    return _Declared(float(default), help, is_size=False)


def define(operator: type["Operator"], name: str | None, base: type) -> None:
    """A class with no name only lends its parts to others."""
    file, line = calling_line()
    is_ours = operator.__module__.startswith(f"{__package__}.")
    try:
        members = _declared(operator, base)
        if name is not None:
            types = [parse_dtype(word) for word in _words(operator.types)]
            members["dtype"] = fields.element_type(types[0], "--dtype", "Element type.", types)
            inherited = [member.metadata["field"] for member in dataclasses.fields(operator) if member.metadata]
            if not any(field.is_size for field in (*inherited, *(each.metadata["field"] for each in members.values()))):
                members |= {key: fields.declare(default, field) for key, (default, field) in _ANY_SHAPE.items()}
        for key, member in members.items():
            setattr(operator, key, member)
        if members:
            operator.__annotations__ = dict.fromkeys(members, Any)  # A setting with an annotation is still no field.
            dataclass(frozen=True)(operator)
        if name is not None:
            _complete(operator, name, KERNELS / "steps" if is_ours else _folder(operator))
    except InputError as error:
        raise PluginError(f"{file}:{line}: {operator.__name__}: {error}") from None
    if name is not None:
        operator.defined_at = f"{file}:{line}"
        OPERATORS.add(operator, "" if is_ours else file, line)


def _declared(operator: type, base: type) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in vars(operator).items():
        if isinstance(value, _Declared):
            if hasattr(base, key) or key in (*_ANY_SHAPE, "dtype"):
                raise InputError(f"'{key}' has a meaning of its own here; give this size or number another name")
            flags = f"-{key} " * (len(key) == 1 and key not in _TAKEN_LETTERS) + f"--{key.replace('_', '-')}"
            declare: Any = fields.size if value.is_size else fields.number
            members[key] = declare(value.default, flags, value.help)
        elif isinstance(value, dataclasses.Field):
            members[key] = value
    return members


def _complete(operator: type["Operator"], name: str, folder: Path) -> None:
    declared = fields_of(operator)
    sizes = tuple(key for key, field in declared.items() if field.is_size)
    operator.op, operator.summary = name, (inspect.cleandoc(operator.__doc__ or "") or name).split("\n\n")[0]
    if operator.summary.startswith(f"{operator.__name__}("):  # What dataclass writes where there is no docstring.
        operator.summary = f"The operator {name}."
    operator.size_names, operator.essential_sizes = sizes or ("count",), sizes[-1:]
    operator.step_settings = tuple(key for key in declared if key not in (*sizes, *_ANY_SHAPE, "dtype"))
    operator.axes = _axes(operator.inputs, sizes)
    names = [*operator.axes, operator.output_name]
    if len(set(names)) < len(names) or not all(map(str.isidentifier, names)) or len(names) < 2:
        raise InputError(f"its inputs and its output need different names that C++ takes, not {', '.join(names)}")
    if unknown := operator.fixed_types.keys() - set(names):
        raise InputError(f"fixed_types names '{unknown.pop()}', which is not one of {', '.join(names)}")
    types = dict.fromkeys(names, "dtype") | {key: parse_dtype(word).name for key, word in operator.fixed_types.items()}
    operator.buffer_types = types | ({} if sizes else {"geometry": "i64"})
    operator.kernel_paths = tuple(folder / path for path in _words(operator.kernel, split=False))
    _check_parts(operator)


def _check_parts(operator: type["Operator"]) -> None:
    for method in ("output", "reference"):
        if not callable(getattr(operator, method, None)):
            raise InputError(f"it needs a method '{method}'" + ", its shape rule" * (method == "output"))
    ways = {"kernel": bool(operator.kernel), "host": operator.host is not None, "view": operator.view}
    if sum(ways.values()) > 1:
        raise InputError(f"it has {' and '.join(way for way, has in ways.items() if has)}, but can run in only one way")
    operator.runs_as = next((way for way, has in ways.items() if has), "kernel")
    if operator.in_place and operator.runs_as != "kernel":
        raise InputError("only a kernel can work in place")
    if not (operator.view or isinstance(operator.accuracy, Ulps) or callable(operator.accuracy)):
        raise InputError(
            "it must declare its accuracy, for there is no default tolerance: "
            "accuracy = hipdriver.EXACT, or hipdriver.ulps(N), or a method that returns a bound"
        )


def _axes(inputs: Any, sizes: tuple[str, ...]) -> dict[str, tuple[str | int, ...]]:
    if not isinstance(inputs, Mapping):
        return dict.fromkeys(_words(inputs), sizes)
    axes = {name: tuple(_words(value)) for name, value in inputs.items()}
    for name, shape in axes.items():
        if unknown := [axis for axis in shape if axis not in sizes and not isinstance(axis, int)]:
            raise InputError(f"the input '{name}' has the axis '{unknown[0]}', which is not one of its sizes")
    return axes


def _words(value: Any, *, split: bool = True) -> list[Any]:
    """A tuple of one is easily written without its comma."""
    if isinstance(value, str | Path):
        return str(value).split() if split else [value] * bool(value)
    return list(value)


def _folder(operator: type) -> Path:
    """Kernels are looked for beside the file that defines the operator, or for a notebook in the working folder."""
    file = getattr(sys.modules.get(operator.__module__), "__file__", None)
    return Path(file).absolute().parent if file else Path.cwd()
