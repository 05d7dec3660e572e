"""An unchangeable set of values for a class's fields."""

import copy
from abc import ABC
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from .fields import Field


class FieldValues(ABC):  # Subclasses may have abstract methods.
    """Instances are equal if their class and their values are. Each value is also an attribute of the field's name.

    A user's field may have the name of one of our own attributes, perhaps one that a later release adds. Such a field
    is hidden: our code keeps seeing our attribute, and the user's methods are called on `with_hidden_fields()`.
    """

    declared_fields: ClassVar[Mapping[str, Field]] = {}
    """In the order in which `repro` names them, on which the ids of cases depend."""
    hidden_fields: ClassVar[frozenset[str]] = frozenset()

    _values: dict[str, Any]

    def __init__(self, **values: Any) -> None:
        if unknown := values.keys() - self.declared_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field '{unknown.pop()}'")
        self.__setstate__({name: values.get(name, field.default) for name, field in self.declared_fields.items()})
        self.__post_init__()

    def __post_init__(self) -> None:  # noqa: B027
        """Raises InputError for values that do not go together. It may call `_normalise`."""

    def _normalise(self, **values: Any) -> None:
        """Overwrites fields while an instance is being made, so that equal problems get equal values."""
        self._values.update(values)
        vars(self).update(values)

    @classmethod
    def from_fields(cls, values: Mapping[str, Any]) -> Self:
        return cls(**values)

    def fields(self) -> dict[str, Any]:
        """Returns every field's value."""
        return dict(self._values)

    def with_fields(self, **values: Any) -> Self:
        """Returns a copy with other values for some fields. Raises InputError if they do not go together."""
        return self.from_fields({**self._values, **values}) if values else self

    def with_hidden_fields(self, stand_ins: Mapping[str, Any] | None = None) -> Self:
        """Returns this instance as a user's methods must see it: every field's name gives its value or its stand-in."""
        if not (self.hidden_fields or stand_ins):
            return self
        revealed = copy.copy(self)
        hidden = {name: self._values[name] for name in self.hidden_fields}
        vars(revealed).update(hidden, **(stand_ins or {}))
        return revealed

    def flags(self) -> list[str]:
        """Returns the words that give these values on a command line."""
        words = []
        for name, field in self.declared_fields.items():
            value = self._values[name]
            if value is None or (value == field.default and not field.always_shown):
                continue
            words.append(field.flags[0])
            if not field.is_switch:
                words.append(field.show(value))
        return words

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldValues) and type(other) is type(self) and other._values == self._values

    def __hash__(self) -> int:
        return hash(tuple(self._values.values()))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self._values.items())
        return f"{type(self).__name__}({values})"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"cannot assign to '{name}': a problem never changes")

    def __getstate__(self) -> dict[str, Any]:
        """Only the values travel to a worker, and nothing that was cached."""
        return dict(self._values)

    def __setstate__(self, values: dict[str, Any]) -> None:
        hidden = self.hidden_fields
        visible = {name: value for name, value in values.items() if name not in hidden} if hidden else values
        vars(self).update(visible, _values=values)
