"""Reading the body of an Operator class: its fields, how it runs, and the mistakes that it may have."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data import default_sets, row_kinds
from ..refs.declared import Ulps
from . import forms, registry
from .declarations import ANY_SHAPE_FIELDS, complete_tensors
from .errors import InputError, PluginError, did_you_mean
from .fields import Derived, Field
from .paths import KERNELS
from .torch_methods import written_in_torch
from .user_code import calling_line, is_ours


def define(operator: Any, name: str | None, stands_for: Mapping[str, Any], base: Any) -> None:
    """Completes a new subclass of `base`, which is Operator, and registers it.

    A class with no name is not registered. With `stands_for`, its keywords, it is a form of the operator that it
    inherits. Otherwise it lends its parts to other classes, or is given to `verify` as a variant.
    """
    body = dict(vars(operator))
    file, line = calling_line()
    operator.is_user_defined = not is_ours(operator.__module__)
    operator.defined_at = f"{file}:{line}"
    with _located(operator):
        _collect_fields(operator, body, base)
        if stands_for:
            _define_form(operator, name, stands_for, base)
    if name is None:
        return
    operator.op = name
    docstring = inspect.cleandoc(operator.__doc__ or "")
    operator.summary = docstring.split("\n\n")[0] or f"The operator {name}."
    if operator.is_user_defined:
        operator.plugin = file if Path(file).is_file() else ""
    with _located(operator):
        _complete_operator(operator, base, _kernel_folder(operator))
    registry.register(operator)


def define_variant(operator: Any, base: Any) -> None:
    """Completes a subclass that inherits its name, so that what it overrides takes effect."""
    owner = next(each for each in operator.__mro__ if "kernel" in vars(each) or "op" in vars(each))
    with _located(operator):
        _complete_operator(operator, base, _kernel_folder(owner))


@contextmanager
def _located(operator: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise PluginError(f"{operator.defined_at}: {operator.__name__}: {error}") from None


def _collect_fields(operator: Any, body: Mapping[str, Any], base: Any) -> None:
    """Sets `declared_fields`: the inherited ones first. In the class itself, each is replaced by its default."""
    declared: dict[str, Field] = {}
    derived: dict[str, str] = {}
    hidden: set[str] = set()
    for parent in reversed(operator.__mro__[1:]):
        declared.update(vars(parent).get("declared_fields", {}))
        derived.update(vars(parent).get("__derived__", {}))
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
        elif isinstance(value, Derived):
            if hasattr(base, name):
                raise InputError(f"'{name}' has a meaning of its own here; give this scalar another name")
            derived[name] = value.expression
        elif name in declared and name not in hidden:  # A plain value gives an inherited field another default.
            declared[name] = declared[name].with_default(value)
    operator.declared_fields = declared
    operator.__derived__ = derived
    operator.hidden_fields = frozenset(hidden)


def _complete_operator(operator: Any, base: Any, kernel_folder: Path) -> None:
    """Completes a named class or a variant, and gives it the forms that follow from what it inherits and declares."""
    kernels = [operator.kernel] if isinstance(operator.kernel, str | Path) else operator.kernel
    operator.kernel_paths = tuple(kernel_folder / path for path in kernels if path)
    choices = forms.choices(operator)
    operator.directions = choices.get("direction", operator.directions)
    operator.algorithms = choices.get("algorithm", operator.algorithms)
    _complete(operator, base)

    parent = next((each for each in operator.__mro__[1:] if "__forms__" in vars(each)), None)
    operator.__forms__ = []
    for form in vars(parent)["__forms__"] if parent else ():
        if form.__form__.is_declared:
            _add_form(operator, _subclass(operator, form), form.__form__.stands_for, base)
    if not operator.__forms__ and not _lacks_reference(operator, base) and _overwriting_fields(operator):
        _add_form(operator, _subclass(operator), {}, base, is_declared=False)


def _define_form(form: Any, name: str | None, keywords: Mapping[str, Any], base: Any) -> None:
    operator = next((each for each in form.__mro__[1:] if "op" in vars(each) and each is not base), None)
    if name is not None or operator is None:
        raise InputError(f"'{next(iter(keywords))}' makes it a form, so it must inherit an operator, and have no name")
    if form.declared_fields.keys() != operator.declared_fields.keys() or form.__derived__ != operator.__derived__:
        raise InputError(f"a form has no fields of its own; declare them in {operator.__name__}")
    choices = forms.choices(operator)
    stands_for = {}
    for choice, value in keywords.items():
        if choice not in choices:
            raise InputError(f"'{choice}' is no form choice of {operator.op}.{did_you_mean(choice, choices)}")
        stands_for[choice] = tuple(value.split() if isinstance(value, str) else value)
        for word in stands_for[choice]:
            if word not in choices[choice]:
                raise InputError(f"{choice} is one of {', '.join(choices[choice])}, and not {word!r}")
    if operator.__forms__ and not operator.__forms__[0].__form__.is_declared:
        operator.__forms__ = []  # They stood in for declared ones.
    _add_form(operator, form, stands_for, base)


def _add_form(
    operator: Any, form: Any, stands_for: Mapping[str, tuple[Any, ...]], base: Any, *, is_declared: bool = True
) -> None:
    """Completes a form, and adds it to its operator. If it may work in place, one that does is added too."""
    overwriting = _overwriting_fields(operator)
    stands_for = {name: values for name, values in stands_for.items() if name not in overwriting}
    form.__form__ = forms.Form(operator, stands_for, {}, is_declared)
    _complete(form, base)
    added = [form]
    for name, (source, result) in overwriting.items():
        if source in form.input_axes and result in form.output_axes and source not in form.output_axes:
            form.__form__ = forms.Form(operator, {**form.__form__.stands_for, name: (False,)}, {}, is_declared)
            in_place = _subclass(form)
            in_place.__form__ = forms.Form(operator, {**stands_for, name: (True,)}, {result: source}, is_declared=False)
            _complete(in_place, base)
            added.append(in_place)

    if not operator.__forms__:  # As a step of a chain, an operator is its first form.
        operator.input_axes, operator.output_axes, operator.buffer_types = form.input_axes, form.output_axes, {}
    operator.buffer_types = form.buffer_types | operator.buffer_types
    operator.__forms__ += added


def _overwriting_fields(operator: Any) -> dict[str, tuple[str, ...]]:
    return {name: field.overwrites for name, field in operator.declared_fields.items() if field.overwrites}


def _subclass(*parents: Any) -> Any:
    """Returns a new class that only inherits."""
    made: Any = type(parents[-1].__name__, parents, {"__module__": parents[0].__module__})
    made.defined_at = parents[0].defined_at
    return made


def _complete(operator: Any, base: Any) -> None:
    """Works out all that an operator or a form need not say, and checks that nothing is missing."""
    is_form = "__form__" in vars(operator)
    if operator.buffers is base.buffers or isinstance(operator.inputs, Mapping):
        complete_tensors(operator)
    if _lacks_reference(operator, base) and (is_form or not forms.choices(operator)):
        raise InputError("it needs a method 'reference'")
    if not (operator.accuracy is None or isinstance(operator.accuracy, Ulps) or callable(operator.accuracy)):
        raise InputError(
            "its accuracy must be hipdriver.EXACT, hipdriver.ulps(N) or a method that returns a bound. "
            "Leave it out to have the bound derived"
        )
    if operator.data_sets in (default_sets.NAMES, row_kinds.NAMES) and not is_form:
        operator.data_sets = row_kinds.NAMES if operator.derives_bounds() else default_sets.NAMES
    if operator.derives_bounds() and callable(operator.reference):
        _check_order_of_inputs(operator)
    _check_way_to_run(operator)
    if operator.is_user_defined:
        operator.__in_torch__ = written_in_torch(operator)


def _lacks_reference(operator: Any, base: Any) -> bool:
    return operator.make_trial is base.make_trial and not callable(operator.reference)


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
