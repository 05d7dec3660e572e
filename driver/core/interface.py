"""What an operator and a subject tell each other, so that neither needs to know the other's kind."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from ..refs.dtypes import BY_NAME, DType

Number: TypeAlias = int | float | complex


@dataclass(frozen=True)
class Interface:
    """What a subject's parameters and header say about the problems that it takes, for one combination of types."""

    buffers: Collection[str]
    """The operator's buffers that its parameters are bound to."""
    dtype: DType
    out_dtype: DType
    index_dtype: DType
    layout: str
    algorithms: tuple[str, ...]
    assume: frozenset[str]
    scalars: frozenset[str] = frozenset()
    """The operator's scalars that reach the subject's code, or that it fixes."""
    further_types: tuple[tuple[str, DType], ...] = ()
    """The values of an operator's own type fields, such as weight_dtype."""
    pointees: tuple[tuple[str, DType | str], ...] = ()
    """For those of these fields whose buffer has a typed pointer: its type, or the field that its template follows."""
    own_lines: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The words of the header's lines whose keys are among `Operator.header_words`."""
    implied: frozenset[str] = frozenset()
    """Those of `scalars` that only its tensors' shapes show, so that it may never look at them."""

    def type_of(self, kind: str) -> DType:
        """Returns the type for a value of `Operator.buffer_types`: a type's own name, or one of the members above."""
        return BY_NAME.get(kind) or dict(self.further_types).get(kind) or getattr(self, kind)


@dataclass(frozen=True)
class Arguments:
    """A problem, in the terms of one interface."""

    scalars: Mapping[str, Number] = field(default_factory=dict)
    buffers: Mapping[str, str | None] = field(default_factory=dict)
    """From each name that a parameter may have to the problem's buffer, or to None for a null pointer."""
    needs: Mapping[str, str] = field(default_factory=dict)
    """The optional parameters that this problem cannot do without, each with the reason."""
    refusal: str = ""
    """Why this interface cannot take the problem at all, if it cannot."""
    assume: frozenset[str] = frozenset()
    """What the subject may take for granted because of a parameter that it leaves out."""
    left_out: frozenset[str] = frozenset()
    """The optional tensors that it does not take."""
    types: Mapping[str, DType] = field(default_factory=dict)
    """The values of further type fields that follow the problem, and not the interface."""


@dataclass(frozen=True)
class Declaration:
    """A header line that could make a failing kernel right. It is offered only after it has been tried."""

    line: str
    gives_up: str
    """What is no longer checked with this line. It completes the sentence "That gives up ..."."""
    must_fail: tuple[str, ...] = ()
    """Data sets that a kernel of the declared kind always fails without the line.

    A kernel that passes one of them has some other fault, which the line would only hide.
    """
    is_rounding: bool = False
    """The line excuses rounding errors, so it is offered only if the kernel's errors behave like those."""
    is_about_shapes: bool = False
    """Without the line the kernel has another idea of its buffers' shapes, so it may fault as well as be wrong."""
    is_about_values: bool = False
    """Without the line the kernel computes something else at every size, on any data that can show it."""
    fixes_a_size: bool = False
    """The line only rules problems out. A kernel may need several of this kind, beside one that has `must_fail`."""
    telling_sizes: tuple[tuple[str, int], ...] = ()
    """Sizes at which it is tried too, since it is like another line on small problems."""

    def together_with(self, other: "Declaration") -> "Declaration":
        """Returns both lines as one declaration, which is tried as this one is."""
        return replace(self, line=f"{self.line}; {other.line}", gives_up=f"{self.gives_up}, and {other.gives_up}")
