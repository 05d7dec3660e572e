"""An operator's numbers, switches, choices and row strides: what a kernel gets, and how a battery varies them."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..data.generators import Rng, pick
from .errors import InputError
from .fields import Field
from .interface import Number
from .probe import Change, Probe, change, setting

if TYPE_CHECKING:
    from .operator import Operator

PAD = "pad rows"
"""The change that gives each named stride so many elements of padding."""

_PADDINGS = (1, 3, 8, 16)
_SIZE_FACTORS = (1, 4, 13)
_FAR_PADDING = 2**30
"""Three rows that are this far apart reach past the largest offset that an `int` holds."""


def as_numbers(fields: Mapping[str, Field], values: Mapping[str, Any]) -> dict[str, Number]:
    """Returns the fields that are numbers, and the position of each choice's word."""
    numbers: dict[str, Number] = {}
    for name, value in values.items():
        if fields[name].words:
            numbers[name] = fields[name].words.index(value)
        elif isinstance(value, Number):
            numbers[name] = value
    return numbers


def as_fields(fields: Mapping[str, Field], scalars: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the scalars, with a word in the place of each choice's position."""
    values = dict(scalars)
    for name, value in scalars.items():
        if name in fields and fields[name].words and not isinstance(value, str):
            if value not in range(len(fields[name].words)):
                raise InputError(f"{name} has no choice number {value}")
            values[name] = fields[name].words[value]
    return values


def probes(operator: "type[Operator]", strict: bool) -> Iterator[Probe]:
    """Yields probes that each change one setting or stride. A kernel that takes one must use it."""
    changes = [setting(**{name: value}) for name in operator.settings for value in _other_values(operator, name)]
    changes += [setting(**{name: True}) for name, field in operator.declared_fields.items() if field.overwrites]
    strides = _strides(operator)
    changes += [change(PAD, **{name: padding}) for name in strides for padding in _PADDINGS]
    small = operator.small_sizes()
    for each in changes:
        for factor in _SIZE_FACTORS:
            yield Probe({name: size * factor for name, size in small.items()}, (each,), data=operator.data_sets)
    if strict:
        for name in strides:
            yield Probe(small, (change(PAD, **{name: _FAR_PADDING}),), purpose=f"offsets past 2^31 through {name}")


def random_changes(operator: "type[Operator]", rng: Rng) -> list[Change]:
    """Returns changes to about half of the switches, choices and strides."""
    changes = []
    for name in operator.settings:
        others = _other_values(operator, name)
        field = operator.declared_fields[name]
        if (field.is_choice or field.tried) and others and rng.random() < 0.5:
            changes.append(setting(**{name: pick(rng, others)}))
    for name in _strides(operator):
        if rng.random() < 0.5:
            changes.append(change(PAD, **{name: pick(rng, _PADDINGS)}))
    return changes


def _other_values(operator: "type[Operator]", name: str) -> list[Any]:
    field = operator.declared_fields[name]
    if isinstance(field.default, bool):
        return [not field.default, field.default] if field.presence_of else [not field.default]
    if isinstance(field.default, float):  # Half the default is the likeliest value to stay in the operator's domain.
        return [field.default / 2 or 0.5]
    if field.follows:
        return [0.5]
    return [word for word in field.tried or field.words if word != field.default]


def _strides(operator: "type[Operator]") -> list[str]:
    return [name for name, field in operator.declared_fields.items() if field.stride_of]
