"""For operators that take either a tensor's real axes, or the three sizes that those fold into."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from ..core.errors import InputError
from ..core.problem import Problem


@dataclass(frozen=True)
class FoldedProblem(Problem):
    """Exactly one of the two sets of fields is filled in; the other is all None."""

    tensor_defaults: ClassVar[dict[str, Any]]
    folded_defaults: ClassVar[dict[str, int]]

    def fold(self) -> tuple[int, int, int]:
        """The three sizes, from the tensor's fields."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        folded = {name: getattr(self, name) for name in self.size_names if getattr(self, name) is not None}
        if folded and all(getattr(self, name) is None for name in self.tensor_defaults):
            self._set(**self.folded_defaults | folded)
            return
        self._set(**{name: value for name, value in self.tensor_defaults.items() if getattr(self, name) is None})
        self._set(**dict.fromkeys(self.size_names))
        for name, size in zip(self.size_names, self.fold(), strict=True):
            if folded.get(name, size) != size:
                raise InputError(
                    f"{name} is {folded[name]}, but the tensor's axes make it {size}; give one or the other"
                )

    @property
    def is_folded(self) -> bool:
        return getattr(self, self.size_names[0]) is not None

    def sizes(self) -> dict[str, int]:
        values = [getattr(self, name) for name in self.size_names] if self.is_folded else self.fold()
        return dict(zip(self.size_names, values, strict=True))

    def with_scalars(self, **values: Any) -> Self:
        if values.keys().isdisjoint(self.size_names):
            return replace(self, **values)
        folded: dict[str, Any] = {**dict.fromkeys(self.tensor_defaults), **self.sizes(), **values}
        return replace(self, **folded)

    @classmethod
    def spelling(cls, name: str) -> frozenset[str]:
        return frozenset({name, *cls.tensor_defaults} if name in cls.size_names else {name})
