"""What follows from the tensors, sizes and constraints that an Operator class declares, and the mistakes in them."""

from collections.abc import Collection, Mapping
from typing import Any

from . import forms, marks
from .constraints import Axis, parsed
from .errors import InputError, did_you_mean
from .expression import Expression
from .fields import Field, element_type, field
from .independence import why_it_cannot_be_cut
from .parsing import parse_dtype, parse_shape, parse_sizes, show_shape, show_sizes
from .scalars import written_out

ANY_SHAPE_FIELDS: Mapping[str, Field] = {
    "shape": field((64, 64), "Of the input.", "--shape", "AxB", parse_shape, show=show_shape, always_shown=True),
    "strides": field((), "Of the input, if it is not packed.", "--strides", "N,N", parse_sizes, show=show_sizes),
}
"""An operator that declares no sizes takes a tensor of any shape, and gets these fields."""


def complete_tensors(operator: Any) -> None:
    """Sets the class attributes of an operator whose buffers follow from `inputs`, `outputs` and `types`."""
    types = [parse_dtype(word) for word in _words(operator.types)]
    own = {name: field for name, field in operator.declared_fields.items() if name != "dtype"}
    strides = [name for name, field in own.items() if field.stride_of]
    scalars = [name for name, field in own.items() if _is_size_or_setting(name, field)]
    sizes = tuple(name for name in scalars if own[name].is_size and own[name].tried is None)
    operator.declared_fields = {"dtype": element_type(types[0], "Element type.", types).named("dtype"), **own}
    if not sizes:
        operator.declared_fields |= ANY_SHAPE_FIELDS
    operator.size_names = sizes or ("count",)
    if not (operator.essential_sizes and set(operator.essential_sizes) <= set(sizes)):
        operator.essential_sizes = sizes[-1:]
    operator.settings = tuple(name for name in scalars if name not in sizes)
    operator.named_values = _named_values(own)

    numbers = [name for name in scalars if isinstance(own[name].default, int | float | str)]
    numbers += [name for name, field in own.items() if field.form_words and field.words]
    for name, rule in ({name: each.follows for name, each in own.items()} | operator.__derived__).items():
        if isinstance(rule, str):
            _require_known(f"'{name}', which is '{rule}',", rule, numbers)
        if rule is not None:
            numbers.append(name)
    operator.input_axes = _axes_of_each("input", operator.inputs, sizes, numbers)
    operator.output_axes = _in_place(operator, _output_axes(operator, sizes, numbers))
    operator.buffer_types = _buffer_types(operator) | dict(operator.__further_buffers__)
    if not sizes:
        operator.buffer_types["geometry"] = "i64"
    operator.optional_tensors = _optional_tensors(operator)
    operator.conditions = _conditions(operator, numbers)
    _require_known("the operation count", operator.operation_count, (*numbers, *operator.size_names))
    operator.independent_sizes = _independent_sizes(operator, sizes)
    _check_strides(operator, {name: own[name].stride_of for name in strides})
    _check_layouts(operator)
    _check_marked_methods(operator)


def _is_size_or_setting(name: str, field: Field) -> bool:
    if field.stride_of or field.is_settled_by_kernel or field.is_type:
        return False
    return name not in ANY_SHAPE_FIELDS


def _concerns(operator: Any, declaration: str, tensor: str) -> bool:
    """Returns False for a tensor that a declaration names on behalf of another of the operator's forms."""
    if tensor in operator.input_axes or tensor in operator.output_axes or not forms.choices(operator):
        return True
    return "__form__" in vars(operator) and declaration in vars(operator)


def _named_values(fields: Mapping[str, Field]) -> dict[str, int]:
    """Returns the words that a header may use. One that stands for different numbers in two choices is left out."""
    positions: dict[str, set[int]] = {}
    for each in fields.values():
        for position, word in enumerate(each.words):
            positions.setdefault(word, set()).add(position)
    return {word: min(found) for word, found in positions.items() if len(found) == 1}


def _axes_of_each(
    kind: str, declared: Any, sizes: tuple[str, ...], numbers: Collection[str]
) -> dict[str, tuple[Axis, ...]]:
    """Returns each tensor's axes. A tensor that is only named has all the sizes as its axes."""
    if not isinstance(declared, Mapping):
        return dict.fromkeys(_words(declared), sizes)
    found = {}
    for name, axes in declared.items():
        is_one_axis = isinstance(axes, int) or (isinstance(axes, str) and not all(map(str.isidentifier, axes.split())))
        found[name] = (axes,) if is_one_axis else tuple(_words(axes))
        for axis in found[name]:
            if isinstance(axis, Field):
                raise InputError(f"the {kind} '{name}' has a size itself as an axis; write the size's name in quotes")
            _require_known(f"the {kind} '{name}' has the axis '{axis}', which", axis, numbers)
    return found


def _output_axes(operator: Any, sizes: tuple[str, ...], numbers: Collection[str]) -> dict[str, tuple[Axis, ...]]:
    if not operator.input_axes:
        raise InputError("it needs at least one input")
    if operator.outputs and operator.output:
        raise InputError("it has both 'outputs' and the shape rule 'output'; keep one of them")
    if not operator.outputs:
        if operator.output_name in operator.input_axes:
            raise InputError(f"its inputs and its output need different names, and '{operator.output_name}' is both")
        if operator.output and not callable(operator.output):
            raise InputError("'output' must be a method, its shape rule. To give axes, use 'outputs'")
        return {operator.output_name: () if operator.output else next(iter(operator.input_axes.values()))}
    outputs = _axes_of_each("output", operator.outputs, sizes, numbers)
    for name, axes in outputs.items():
        if operator.input_axes.get(name, axes) != axes:
            raise InputError(f"'{name}' is updated in place, so it needs the same axes as an input and as an output")
    return outputs


def _in_place(operator: Any, outputs: dict[str, tuple[Axis, ...]]) -> dict[str, tuple[Axis, ...]]:
    """Returns the outputs, with an input's name for one that this form writes over that input."""
    renamed = forms.renamed_outputs(operator)
    for result, source in renamed.items():
        types = [operator.fixed_types.get(name) for name in (result, source)]
        if outputs[result] != operator.input_axes[source] or types[0] != types[1]:
            raise InputError(f"'{result}' cannot overwrite '{source}', since their axes or types differ")
    return {renamed.get(name, name): axes for name, axes in outputs.items()}


def _buffer_types(operator: Any) -> dict[str, str]:
    types = dict.fromkeys([*operator.input_axes, *operator.output_axes], "dtype")
    names = ", ".join(map(str, types))
    if len(_words(operator.inputs)) > len(operator.input_axes) or not all(str(each).isidentifier() for each in types):
        raise InputError(f"its tensors need different names that C++ takes, not {names}")
    for name, word in operator.fixed_types.items():
        if not _concerns(operator, "fixed_types", name):
            continue
        if name not in types:
            raise InputError(f"fixed_types names '{name}', which is not one of {names}")
        word = getattr(word, "__name__", str(word))
        is_field = word in operator.declared_fields and operator.declared_fields[word].is_type
        types[name] = word if is_field else parse_dtype(word).name
    return types


def _optional_tensors(operator: Any) -> frozenset[str]:
    names = [name for name in _words(operator.optional) if _concerns(operator, "optional", name)]
    for name in names:
        if name not in operator.buffer_types:
            raise InputError(f"optional names '{name}', which is not one of {', '.join(operator.buffer_types)}")
        if name in (next(iter(operator.input_axes)), next(iter(operator.output_axes))):
            raise InputError(f"the first input and the first output cannot be optional, and '{name}' is one")
    return frozenset(names)


def _conditions(operator: Any, numbers: Collection[str]) -> tuple[Expression, ...]:
    texts = [operator.constraints] if isinstance(operator.constraints, str) else operator.constraints
    for text in texts:
        _require_known(f"the constraint '{text}'", text, numbers)
    return tuple(clause for text in texts for clause in written_out(operator, parsed(text)).clauses())


def _independent_sizes(operator: Any, sizes: Collection[str]) -> tuple[str, ...]:
    names = tuple(_words(operator.independent))
    for name in names:
        reason = why_it_cannot_be_cut(operator, name) if name in sizes else "it is not one of its sizes"
        if reason:
            raise InputError(f"'{name}' cannot be independent: {reason}")
    return names


def _check_strides(operator: Any, strides: Mapping[str, tuple[str, ...]]) -> None:
    axes = {**operator.input_axes, **operator.output_axes}
    seen = set()
    for stride, tensors in strides.items():
        for name in tensors:
            if not _concerns(operator, stride, name):
                continue
            if len(axes.get(name, ())) < 2:
                raise InputError(f"the stride '{stride}' is for '{name}', which is no tensor with two declared axes")
            if axes[name][-1] != axes.get(tensors[0], axes[name])[-1]:
                raise InputError(f"the tensors that share the stride '{stride}' need the same last axis")
            if name in seen:
                raise InputError(f"'{name}' has two strides")
            seen.add(name)


def _check_layouts(operator: Any) -> None:
    axes = {**operator.input_axes, **operator.output_axes}
    for name, each in operator.declared_fields.items():
        if each.axis_orders is not None and name != "layout":
            raise InputError(f"the field that layouts() declares must be named 'layout', not '{name}'")
        for (word, tensor), order in (each.axis_orders or {}).items():
            if isinstance(operator.inputs, Mapping) and tensor in axes and len(order) != len(axes[tensor]):
                raise InputError(f"the layout {word} orders {len(order)} axes of '{tensor}', of {len(axes[tensor])}")


def _check_marked_methods(operator: Any) -> None:
    for kind, tensors in ((marks.SAVED, operator.input_axes), (marks.ALSO_RIGHT, operator.output_axes)):
        for tensor, method in marks.marked(operator, kind).items():
            if tensor in tensors:
                if strangers := [name for name in method.inputs if name not in operator.input_axes]:
                    raise InputError(f"'{method.method}' has the parameter '{strangers[0]}', which is no input")
            elif _concerns(operator, method.method, tensor) and tensor not in forms.renamed_outputs(operator):
                raise InputError(f"'{method.method}' is for '{tensor}', which is not one of {', '.join(tensors)}")


def _require_known(what: str, text: Any, known: Collection[str]) -> None:
    """Raises InputError unless the text is an expression over the known names. `what` starts the message."""
    try:
        names = parsed(text if isinstance(text, int) else str(text)).names()
    except InputError as error:
        hint = ". Here '/' divides whole numbers, as in C" if "//" in str(text) else ""
        raise InputError(f"{what} cannot be read: {error}{hint}") from None
    for name in names:
        if name == text and name not in known:
            raise InputError(f"{what} is not one of its sizes.{did_you_mean(name, known)}")
        if name not in known:
            raise InputError(f"{what} names '{name}', and that is not one of its sizes.{did_you_mean(name, known)}")


def _words(value: Any) -> list[Any]:
    """Returns a sequence's items, or a string's words: a tuple of one is easily written without its comma."""
    return value.split() if isinstance(value, str) else list(value)
