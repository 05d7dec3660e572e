"""Reading the body of an Operator class: its fields, how it runs, and the mistakes that it may have."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data import default_sets, row_kinds
from ..refs.declared import Ulps
from . import registry
from .declarations import ANY_SHAPE_FIELDS, complete_tensors
from .errors import InputError, PluginError
from .fields import Field
from .paths import KERNELS
from .user_code import calling_line, is_ours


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
        complete_tensors(operator)
    if operator.make_trial is base.make_trial and not callable(operator.reference):
        raise InputError("it needs a method 'reference'")
    if not (operator.accuracy is None or isinstance(operator.accuracy, Ulps) or callable(operator.accuracy)):
        raise InputError(
            "its accuracy must be hipdriver.EXACT, hipdriver.ulps(N) or a method that returns a bound. "
            "Leave it out to have the bound derived"
        )
    if operator.data_sets in (default_sets.NAMES, row_kinds.NAMES):
        operator.data_sets = row_kinds.NAMES if operator.derives_bounds() else default_sets.NAMES
    if operator.derives_bounds():
        _check_order_of_inputs(operator)
    _check_way_to_run(operator)


def _check_order_of_inputs(operator: Any) -> None:
    """Inputs are passed by position, so a reference that names them in another order would blame a right kernel."""
    parameters = [name for name in inspect.signature(operator.reference).parameters if name != "self"]
    inputs = list(operator.input_axes)
    if parameters != inputs and sorted(parameters) == sorted(inputs):
        raise InputError(f"'reference' takes {', '.join(parameters)}, but the inputs are {', '.join(inputs)}")


def _check_way_to_run(operator: Any) -> None:
    ways = [way for way in ("kernel", "host", "view") if getattr(operator, way)]
    if len(ways) > 1:
        raise InputError(f"it has {' and '.join(ways)}, but can run in only one way")
    if operator.in_place and (operator.host or operator.view):
        raise InputError("only a kernel can work in place")
    if operator.outputs and (operator.in_place or operator.view):
        raise InputError("it has 'outputs', so it cannot have 'in_place' or 'view'. To update an input, name it there")


def _kernel_folder(operator: Any) -> Path:
    """Returns where the operator's kernel files are: beside the file that defines it, or in a notebook's folder."""
    if not operator.is_user_defined:  # Such as hipdriver.ops.steps, whose kernels are in kernels/steps.
        return KERNELS / operator.__module__.split(".")[2]
    file = getattr(sys.modules.get(operator.__module__), "__file__", None)
    return Path(file).absolute().parent if file else Path.cwd()
