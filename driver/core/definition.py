"""Reading the body of an Operator class: its fields, what follows from them, and the mistakes that it may have."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..refs.declared import Ulps
from . import registry
from .errors import InputError, PluginError
from .fields import Field, element_type, field
from .parsing import parse_dtype, parse_shape, parse_sizes, show_shape, show_sizes
from .paths import KERNELS
from .user_code import calling_line, is_ours

ANY_SHAPE_FIELDS: Mapping[str, Field] = {
    "shape": field((64, 64), "Of the input.", "--shape", "AxB", parse_shape, show=show_shape, always_shown=True),
    "strides": field((), "Of the input, if it is not packed.", "--strides", "N,N", parse_sizes, show=show_sizes),
}
"""An operator that declares no sizes takes a tensor of any shape, and gets these fields."""


def define(operator: Any, name: str | None, base: Any) -> None:
    """Completes a new subclass of `base`, which is Operator, and registers it.

    A class with no name is not registered. It lends its parts to other classes, or is given to `verify` as a variant.
    """
    body = dict(vars(operator))
    file, line = calling_line()
    operator.is_user_defined = not is_ours(operator.__module__)
    operator.defined_at = f"{file}:{line}"
    with _located(operator):
        _collect_fields(operator, body, base)
    if name is None:
        return
    operator.op = name
    docstring = inspect.cleandoc(operator.__doc__ or "")
    operator.summary = docstring.split("\n\n")[0] or f"The operator {name}."
    if operator.is_user_defined:
        operator.plugin = file if Path(file).is_file() else ""
    with _located(operator):
        _complete(operator, base, _kernel_folder(operator))
    registry.register(operator)


def define_variant(operator: Any, base: Any) -> None:
    """Completes a subclass that inherits its name, so that what it overrides takes effect."""
    owner = next(each for each in operator.__mro__ if "kernel" in vars(each) or "op" in vars(each))
    with _located(operator):
        _complete(operator, base, _kernel_folder(owner))


@contextmanager
def _located(operator: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PluginError(f"{operator.defined_at}: {operator.__name__}: {error}") from None


def _collect_fields(operator: Any, body: Mapping[str, Any], base: Any) -> None:
    """Sets `declared_fields`: the inherited ones first. In the class itself, each is replaced by its default."""
    declared: dict[str, Field] = {}
    hidden: set[str] = set()
    for parent in reversed(operator.__mro__[1:]):
        declared.update(vars(parent).get("declared_fields", {}))
        hidden.update(vars(parent).get("hidden_fields", ()))
    for name, value in body.items():
        if isinstance(value, Field):
            if operator.is_user_defined and name in (*ANY_SHAPE_FIELDS, "dtype"):
                raise InputError(f"'{name}' has a meaning of its own here; give this size or number another name")
            declared[name] = value.named(name)
            if operator.is_user_defined and hasattr(base, name):
                hidden.add(name)
                if vars(operator)[name] is value:
                    delattr(operator, name)
            else:
                setattr(operator, name, value.default)
        elif name in declared and name not in hidden:  # A plain value gives an inherited field another default.
            declared[name] = declared[name].with_default(value)
    operator.declared_fields = declared
    operator.hidden_fields = frozenset(hidden)


def _complete(operator: Any, base: Any, kernel_folder: Path) -> None:
    """Works out all that an operator need not say, and checks that nothing is missing."""
    kernels = [operator.kernel] if isinstance(operator.kernel, str | Path) else operator.kernel
    operator.kernel_paths = tuple(kernel_folder / path for path in kernels if path)
    if operator.buffers is base.buffers:
        _complete_tensors(operator)
    if operator.make_trial is base.make_trial:
        _require_reference(operator)
    _check_way_to_run(operator)


def _complete_tensors(operator: Any) -> None:
    """For an operator whose buffers follow from `inputs`, `output` and `types`."""
    if not callable(operator.output):
        raise InputError("it needs a method 'output', its shape rule")
    types = [parse_dtype(word) for word in _words(operator.types)]
    others = {name: field for name, field in operator.declared_fields.items() if name != "dtype"}
    sizes = tuple(name for name, field in others.items() if field.is_size)
    operator.declared_fields = {"dtype": element_type(types[0], "Element type.", types).named("dtype"), **others}
    if not sizes:
        operator.declared_fields |= ANY_SHAPE_FIELDS
    operator.size_names = sizes or ("count",)
    operator.essential_sizes = sizes[-1:]
    operator.settings = tuple(name for name in others if name not in (*sizes, *ANY_SHAPE_FIELDS))
    operator.input_axes = _input_axes(operator.inputs, sizes)

    names = [*operator.input_axes, operator.output_name]
    if len(names) < 2 or len(set(names)) < len(names) or not all(map(str.isidentifier, names)):
        raise InputError(f"its inputs and its output need different names that C++ takes, not {', '.join(names)}")
    if unknown := operator.fixed_types.keys() - set(names):
        raise InputError(f"fixed_types names '{unknown.pop()}', which is not one of {', '.join(names)}")
    operator.buffer_types = dict.fromkeys(names, "dtype")
    for name, word in operator.fixed_types.items():
        operator.buffer_types[name] = parse_dtype(word).name
    if not sizes:
        operator.buffer_types["geometry"] = "i64"


def _require_reference(operator: Any) -> None:
    if not callable(operator.reference):
        raise InputError("it needs a method 'reference'")
    if not (operator.view or isinstance(operator.accuracy, Ulps) or callable(operator.accuracy)):
        raise InputError(
            "it must declare its accuracy, for there is no default tolerance: "
            "accuracy = hipdriver.EXACT, or hipdriver.ulps(N), or a method that returns a bound"
        )


def _check_way_to_run(operator: Any) -> None:
    ways = [way for way in ("kernel", "host", "view") if getattr(operator, way)]
    if len(ways) > 1:
        raise InputError(f"it has {' and '.join(ways)}, but can run in only one way")
    if operator.in_place and (operator.host or operator.view):
        raise InputError("only a kernel can work in place")


def _input_axes(inputs: Any, sizes: tuple[str, ...]) -> dict[str, tuple[str | int, ...]]:
    """Returns each input's axes. An input that is only named has all the sizes as its axes."""
    if not isinstance(inputs, Mapping):
        return dict.fromkeys(_words(inputs), sizes)
    axes = {name: tuple(_words(value)) for name, value in inputs.items()}
    for name, shape in axes.items():
        for axis in shape:
            if axis not in sizes and not isinstance(axis, int):
                raise InputError(f"the input '{name}' has the axis '{axis}', which is not one of its sizes")
    return axes


def _words(value: Any) -> list[Any]:
    """Returns a sequence's items, or a string's words: a tuple of one is easily written without its comma."""
    return value.split() if isinstance(value, str) else list(value)


def _kernel_folder(operator: Any) -> Path:
    """Returns where the operator's kernel files are: beside the file that defines it, or in a notebook's folder."""
    if not operator.is_user_defined:  # Such as hipdriver.ops.steps, whose kernels are in kernels/steps.
        return KERNELS / operator.__module__.split(".")[2]
    file = getattr(sys.modules.get(operator.__module__), "__file__", None)
    return Path(file).absolute().parent if file else Path.cwd()
