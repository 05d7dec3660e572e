"""Which of an operator's forms a problem has, and which of them a kernel takes.

A form is a subclass that stands for some values of the operator's form choices, such as one direction. It has its own
tensors and reference, and the problems with those values are its instances.
"""

import contextlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..refs.dtypes import DType
from .errors import InputError
from .fields import HEADER_CHOICES, Field
from .interface import Declaration, Interface

if TYPE_CHECKING:
    from .operator import Operator


@dataclass(frozen=True)
class Form:
    """What a form's class keeps under `__form__`."""

    operator: "type[Operator]"
    stands_for: Mapping[str, tuple[Any, ...]]
    """The values of each field that the form is limited to."""
    renamed: Mapping[str, str]
    """For a form that works in place: the reference's name for an output, with the input that takes it."""
    is_declared: bool
    """The operator's author wrote it. Other forms follow from an `overwrite` field."""

    def allows(self, values: Mapping[str, Any]) -> bool:
        """Returns whether the form agrees with those of the values that are not None."""
        return all(values.get(name) in (None, *allowed) for name, allowed in self.stands_for.items())


def forms_of(operator: "type[Operator]") -> "list[type[Operator]]":
    """Returns the classes of an operator's forms, the default first. An operator that has none is its own."""
    whole = whole_operator(operator)
    return list(vars(whole).get("__forms__") or [whole])


def one_of_each(operator: "type[Operator]") -> "list[Operator]":
    """Returns the default problem of each form and of each direction, the default one first."""
    problems = [form.from_fields({}) if form is operator else form() for form in forms_of(operator)]
    return problems + [operator.from_fields({"direction": word}) for word in operator.directions[1:]]


def whole_operator(operator: "type[Operator]") -> "type[Operator]":
    """Returns the operator that a class is a form of, or else the class itself."""
    form = vars(operator).get("__form__")
    return form.operator if form else operator


def choices(operator: "type[Operator]") -> dict[str, tuple[str, ...]]:
    """Returns the words of each form choice, the default first."""
    fields = operator.declared_fields.items()
    return {name: tuple(dict.fromkeys((each.default, *each.form_words))) for name, each in fields if each.form_words}


def usual_spelling(operator: "type[Operator]", choice: str, word: str) -> str:
    """Returns the word that an alias stands for in a form choice. Any other word is returned as it is."""
    with contextlib.suppress(InputError):
        if choice in choices(operator):
            return str(operator.declared_fields[choice].parse(word))
    return word


def renamed_outputs(operator: "type[Operator]") -> Mapping[str, str]:
    """Returns, for a form that works in place, the output that the reference names and the input that takes it."""
    form = vars(operator).get("__form__")
    return form.renamed if form else {}


def layout_words(operator: "type[Operator]") -> tuple[str, ...]:
    """Returns the words that the operator declares for the header's `layout`, if any."""
    return choices(operator).get("layout", ())


# From fields to a form


def class_for(operator: "type[Operator]", given: Mapping[str, Any]) -> "type[Operator]":
    """Returns the class of the problem that has these fields. Raises InputError if there is none."""
    forms = vars(operator).get("__forms__")
    if not forms:
        return operator
    # An alternative that is not given is left open, since its first word may not go with the rest.
    values = {name: field.default for name, field in operator.declared_fields.items() if not field.is_alternative(name)}
    values |= given
    for form in forms:
        if form.__form__.allows(values):
            return form
    wanted = [f"{name} {values[name]}" for name in choices(operator) if values.get(name)]
    raise InputError(f"{operator.op} has no form with {', '.join(wanted)}")


def settled(operator: "type[Operator]", given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the given fields with the values that their class stands for, and without those of no meaning there."""
    form = vars(operator).get("__form__")
    if form is None:
        return dict(given)
    values = dict(given)
    for name, field in operator.declared_fields.items():
        if name in form.stands_for:
            if values.get(name, field.default) not in form.stands_for[name]:
                values[name] = form.stands_for[name][0]
        elif field.is_alternative(name):
            values[name] = None
        elif field.overwrites or is_for_other_forms(operator, field):
            values[name] = False
    return values


def is_for_other_forms(form: "type[Operator]", field: Field) -> bool:
    """Returns whether a field is the switch of optional tensors that this form does not have."""
    return bool(field.presence_of) and form.optional_tensors.isdisjoint(field.presence_of)


def words(problem: "Operator") -> Iterator[str]:
    """Yields what reports call a problem's form, after its type."""
    further_types = {problem.buffer_types[name] for name in problem.fixed_types if name in problem.buffer_types}
    for name, value in problem.fields().items():
        field = problem.declared_fields[name]
        if value is None:
            continue
        if field.overwrites and value:
            yield "in place"
        elif field.is_alternative(name) or (name in further_types - {"out_dtype"} and value != field.default):
            yield f"{name}={value}"
        elif field.form_words:
            yield value


def blank_problem(operator: "type[Operator]", number: int) -> "Operator":
    """Returns an instance of one of the operator's forms, for unpickling. A form may have no name to import it by."""
    return object.__new__(forms_of(operator)[number])


# From a kernel to its forms


def closest(operator: "type[Operator]", interface: Interface, algorithm: str | None) -> "type[Operator]":
    """Returns the form, for one of a kernel's algorithms, whose tensors are most like the buffers that it names."""
    forms = forms_of(operator)
    if len(forms) == 1:
        return forms[0]
    header = {"algorithm": algorithm, "layout": interface.layout}
    allowed = [form for form in forms if form.__form__.allows(header)]
    if not allowed:
        raise InputError(f"{operator.op} has no form with the algorithm {algorithm} and the layout {interface.layout}")
    named = set(interface.buffers).intersection(whole_operator(operator).buffer_types)

    def differences(form: "type[Operator]") -> int:
        required = form.buffer_types.keys() - form.optional_tensors - form.__further_buffers__.keys()
        return len(named - form.buffer_types.keys()) + len(required - named)

    return min(allowed, key=differences)


def taken_by(operator: "type[Operator]", interface: Interface) -> "dict[str | None, type[Operator]]":
    """Returns a kernel's form for each of its algorithms, or for None if the operator has no such choice."""
    algorithms = interface.algorithms if "algorithm" in choices(operator) else (None,)
    return {algorithm: closest(operator, interface, algorithm) for algorithm in algorithms}


def required_buffers(operator: "type[Operator]", interface: Interface) -> list[str]:
    """Returns the tensors that a kernel's forms must have. Raises InputError if it names one that none of them has."""
    forms = list(taken_by(operator, interface).values())
    fields = operator.declared_fields.items()
    may_be_null = [tensor for name, field in fields if name in interface.scalars for tensor in field.presence_of]
    for name in sorted(set(interface.buffers).intersection(whole_operator(operator).buffer_types)):
        if name not in may_be_null and not any(name in form.buffer_types for form in forms):
            others = " ".join(forms[0].buffer_types)
            raise InputError(f"it takes '{name}', but its other buffers are those of the form that has only: {others}")
    return [
        name for form in forms for name in {**form.input_axes, **form.output_axes} if name not in form.optional_tensors
    ]


def fields_for(operator: "type[Operator]", interface: Interface) -> Iterator[dict[str, Any]]:
    """Yields the fields that a kernel settles, for each of its forms."""
    for algorithm, form in taken_by(operator, interface).items():
        types = {name: interface.type_of(name) for name in type_fields(form)}
        if choices(operator):
            _check_types(form, types)
        options = _options(form, interface) | ({"algorithm": (algorithm,)} if algorithm else {})
        for values in itertools.product(*options.values()):
            yield types | dict(zip(options, values, strict=True))


def _check_types(operator: "type[Operator]", types: Mapping[str, DType]) -> None:
    """Raises InputError for a type that the operator does not have. Its data would mean nothing in such a type."""
    for name, dtype in types.items():
        if name == "dtype" or dtype != types["dtype"]:
            try:
                operator.declared_fields[name].parse(dtype.name)
            except InputError as error:
                raise InputError(f"{operator.op} has no such {name}: {error}") from None


def type_fields(operator: "type[Operator]") -> list[str]:
    """Returns `dtype`, and the further fields that give some tensor's type."""
    kinds = dict.fromkeys(("dtype", *operator.buffer_types.values()))
    return [kind for kind in kinds if kind in operator.declared_fields]


def _options(form: "type[Operator]", interface: Interface) -> dict[str, tuple[Any, ...]]:
    """Returns the values that a kernel of this form takes, for each field that it settles, other than the algorithm."""
    stands_for = form.__form__.stands_for if "__form__" in vars(form) else {}
    options: dict[str, tuple[Any, ...]] = {}
    for name, field in form.declared_fields.items():
        if field.form_words and name == "layout":
            options[name] = (interface.layout,)
        elif name in stands_for and name != "algorithm":
            options[name] = stands_for[name]
        elif field.presence_of and name not in interface.scalars:
            options[name] = (form.optional_tensors.intersection(field.presence_of, interface.buffers) != set(),)
    return options


def refusal(problem: "Operator", interface: Interface) -> str:
    """Returns why a kernel with this interface does not take the problem's form, or nothing if it does."""
    operator, values = type(problem), problem.fields()
    own_choices = choices(operator)
    algorithm = values["algorithm"] if "algorithm" in own_choices else None
    has_algorithm = algorithm is None or algorithm in interface.algorithms
    form = closest(operator, interface, algorithm if has_algorithm else interface.algorithms[0])
    options = _options(form, interface)
    if "direction" in options and values["direction"] not in options["direction"]:
        return f"it is a {options['direction'][0]} kernel"
    if not has_algorithm:
        return f"the algorithm is {algorithm}, and it has 'algorithm: {' '.join(interface.algorithms)}'"
    if "layout" in options and values["layout"] != interface.layout:
        return f"the layout is {values['layout']}, and it has 'layout: {interface.layout}'"
    if form is not operator and len(forms_of(operator)) > 1 and not _may_run_in_place(operator, form, interface):
        return f"the problem has the buffers {' '.join(operator.buffer_types)}, and it is for {_named(form, interface)}"
    named_kinds = {kind for name, kind in operator.buffer_types.items() if name in interface.buffers}
    for kind in named_kinds.intersection(type_fields(operator)) - {"dtype", "out_dtype"}:
        if (values[kind] or problem.dtype) != interface.type_of(kind):
            return f"{kind} is {values[kind] or problem.dtype}, and it takes {interface.type_of(kind)}"
    return _refusal_for_presence(problem, interface)


def _may_run_in_place(wanted: "type[Operator]", form: "type[Operator]", interface: Interface) -> bool:
    """Returns whether a kernel may get one buffer for an input and an output. It says so by taking the switch."""
    switches = [name for name, field in form.declared_fields.items() if field.overwrites]
    return issubclass(wanted, form) and bool(renamed_outputs(wanted)) and not interface.scalars.isdisjoint(switches)


def _named(form: "type[Operator]", interface: Interface) -> str:
    return " ".join(name for name in form.buffer_types if name in interface.buffers)


def _refusal_for_presence(problem: "Operator", interface: Interface) -> str:
    for name, field in problem.declared_fields.items():
        tensors = [tensor for tensor in field.presence_of if tensor in problem.optional_tensors]
        taken = [tensor for tensor in tensors if tensor in interface.buffers]
        if not tensors:
            continue
        if problem.fields()[name]:
            if not taken:
                return f"the problem has {' and '.join(tensors)}, and it does not"
        elif name not in interface.scalars and (read := [each for each in taken if each in problem.input_axes]):
            return f"the problem has no {read[0]}, and it takes one, but not '{name}'"
    return ""


def left_out(problem: "Operator", interface: Interface) -> frozenset[str]:
    """Returns the optional tensors that a kernel does not name, or that it knows to be absent from this problem."""
    absent = [
        tensor
        for name, field in problem.declared_fields.items()
        for tensor in field.presence_of
        if name in interface.scalars and not problem.fields()[name]
    ]
    return frozenset(name for name in problem.optional_tensors if name in absent or name not in interface.buffers)


def asked_for(problem: "Operator", tensor: str) -> bool:
    """Returns False for an optional tensor that the problem itself is without."""
    fields = problem.declared_fields.items()
    return all(problem.fields()[name] for name, field in fields if tensor in field.presence_of)


def declarations(problem: "Operator", interface: Interface) -> Iterator[Declaration]:
    """Yields the `algorithm` and `layout` lines that the author of a failing kernel may have forgotten."""
    declared = {"algorithm": interface.algorithms, "layout": (interface.layout,)}
    for name in HEADER_CHOICES:
        if len(declared[name]) == 1:
            for word in choices(type(problem)).get(name, ()):
                if word not in declared[name]:
                    gives_up = f"the {name} {declared[name][0]}"
                    moves_axes = name == "layout" and bool(interface.implied)
                    yield Declaration(f"{name}: {word}", gives_up, ("random",), is_about_shapes=moves_axes)
