"""For operators that take either a tensor's real axes, or the three sizes that those fold into."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from ..core.errors import InputError
from ..core.operator import Operator


class FoldedOperator(Operator):
    """Exactly one of the two sets of fields is filled in. The other is all None."""

    tensor_defaults: ClassVar[dict[str, Any]]
    folded_defaults: ClassVar[dict[str, int]]

    @abstractmethod
    def fold(self) -> tuple[int, int, int]:
        """Returns the three sizes, from the tensor's fields."""

    def __post_init__(self) -> None:
        given = {name: value for name, value in self.fields().items() if value is not None}
        folded = {name: given[name] for name in self.size_names if name in given}
        if folded and given.keys().isdisjoint(self.tensor_defaults):
            self._normalise(**(self.folded_defaults | folded))
            return
        self._normalise(**{name: value for name, value in self.tensor_defaults.items() if name not in given})
        self._normalise(**dict.fromkeys(self.size_names))
        for name, size in zip(self.size_names, self.fold(), strict=True):
            if folded.get(name, size) != size:
                raise InputError(
                    f"{name} is {folded[name]}, but the tensor's axes make it {size}; give one or the other"
                )

    @property
    def is_folded(self) -> bool:
        return getattr(self, self.size_names[0]) is not None

    def sizes(self) -> dict[str, int]:
        if self.is_folded:
            return {name: getattr(self, name) for name in self.size_names}
        return dict(zip(self.size_names, self.fold(), strict=True))

    def folded_text(self) -> str:
        """Returns the three sizes in words, without the optional one where it is 1."""
        shown = {name: size for name, size in self.sizes().items() if name != self.optional_size or size != 1}
        return " ".join(f"{name}={size}" for name, size in shown.items())

    def with_scalars(self, **values: Any) -> Self:
        """A change of one of the three sizes gives a folded problem."""
        if values.keys().isdisjoint(self.size_names):
            return self.with_fields(**values)
        return self.with_fields(**{**dict.fromkeys(self.tensor_defaults), **self.sizes(), **values})

    @classmethod
    def fields_that_fix(cls, scalar: str) -> frozenset[str]:
        return frozenset({scalar, *cls.tensor_defaults} if scalar in cls.size_names else {scalar})
