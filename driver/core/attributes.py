"""The class attributes with which an operator describes itself, and their defaults."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from ..data import default_sets
from .constraints import Axis
from .expression import Expression


class Attributes:
    # What an operator declares

    inputs: ClassVar[Sequence[str] | Mapping[str, Any]] = ("x",)
    """The inputs' names, in order; or each name with its axes: sizes' names, integers or expressions."""
    outputs: ClassVar[Sequence[str] | Mapping[str, Any]] = ()
    """The same for the outputs. One that is also an input is updated in place."""
    output: ClassVar[Callable[..., Any] | None] = None
    """Instead of `outputs`, a shape rule: from a Tensor for each input to a shape or a Tensor. It may raise Refused.

    With neither, the one output has the first input's shape.
    """
    output_name: ClassVar[str] = "y"
    types: ClassVar[Sequence[str]] = ("f32", "f64", "f16", "bf16")
    fixed_types: ClassVar[Mapping[str, str]] = {}
    """The buffers whose type does not follow --dtype."""
    optional: ClassVar[Sequence[str]] = ()
    """The tensors that a subject may leave out."""
    constraints: ClassVar[Sequence[str]] = ()
    """Conditions on the sizes, in the language of kernel headers."""
    reference: ClassVar[Callable[..., Any] | None] = None
    """From a float64 array for each input to the right output, or to a dictionary of them."""
    accuracy: ClassVar[Any] = None
    """EXACT, ulps(N), or a method that returns each element's bound. With None, bounds are derived from `reference`."""
    independent: ClassVar[Sequence[str]] = ()
    """Sizes along which a large reference may run in blocks."""
    operation_count: ClassVar[str | int] = 0
    """An expression for the arithmetic that any kernel must do, from which TFLOP/s are worked out."""

    kernel: ClassVar[str | Path | Sequence[str | Path]] = ()
    """One kernel file or several, the best first, relative to the file that defines the operator.

    A built-in form may list those that are for it, so that the others need not be read.
    """
    in_place: ClassVar[bool] = False
    """The kernel overwrites the first input with the output."""
    host: ClassVar[Callable[..., Any] | None] = None
    """Instead of a kernel: from an array for each input, in its own type, to the output."""
    view: ClassVar[bool] = False
    """Instead of a kernel: the shape rule's Tensor lies within the first input."""

    data_sets: ClassVar[tuple[str, ...]] = default_sets.NAMES
    examples: ClassVar[tuple[str, ...]] = ()
    """Command lines for --help."""
    self_test_fields: ClassVar[tuple[Mapping[str, Any], ...]] = ()
    """The problems that `devices --self-test` runs."""
    directions: ClassVar[tuple[str, ...]] = ("forward",)
    """With more than one, the operator has a field named `direction`."""
    algorithms: ClassVar[tuple[str, ...]] = ()
    """The values of the header's `algorithm`, the default first."""
    assumptions: ClassVar[tuple[str, ...]] = ()
    """The values of the header's `assume` that mean something for this operator."""
    header_words: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The words that the operator takes after `activation` or `scales` in a header, if those keys mean something."""
    synonyms: ClassVar[Mapping[str, str]] = {}
    """Names that people give to parameters, for suggesting a `bind`. They never bind by themselves."""
    other_names: ClassVar[Mapping[str, str]] = {}
    """Names that can mean only one buffer, such as a norm's gamma, each with that buffer. They bind as its own does."""
    spacing: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """The scalars that give each buffer's strides. A kernel that takes a tensor map of the buffer gets them in it."""
    kept_small: ClassVar[Mapping[str, int]] = {}
    """Sizes that only multiply the work, each with the most that it is in a case that is not about it."""

    # What follows from `inputs` and the fields. An operator that overrides `buffers` declares these itself.

    size_names: ClassVar[tuple[str, ...]] = ()
    """The scalars that the battery varies, and that `with_scalars` can set freely."""
    optional_size: ClassVar[str] = ""
    """The size, if any, that is 1 for a kernel that never names it, such as gemm's batch."""
    flattened_size: ClassVar[str] = ""
    """The size, if any, that a tensor argument may have as several axes, such as a norm's rows."""
    essential_sizes: ClassVar[tuple[str, ...]] = ()
    """Sizes that make the operator trivial when they are 1, such as a softmax's length."""
    batch_size: ClassVar[str] = ""
    """The size, if any, that counts samples. It is the first to shrink when a problem is scaled down."""
    scaled_sizes: ClassVar[Sequence[str]] = ()
    """The scalars that may shrink when a problem is scaled down, if they are not just `size_names`."""
    settings: ClassVar[tuple[str, ...]] = ()
    """The fields that can follow the operator's name in a chain."""
    buffer_types: ClassVar[Mapping[str, str]] = {}
    """Each buffer that a kernel may name, with a type's name or with the member of Interface that gives its type."""
    input_axes: ClassVar[Mapping[str, tuple[Axis, ...]]] = {}
    output_axes: ClassVar[Mapping[str, tuple[Axis, ...]]] = {}
    """Where a shape rule or --shape decides a tensor's shape, it has no axes here."""
    optional_tensors: ClassVar[frozenset[str]] = frozenset()
    independent_sizes: ClassVar[tuple[str, ...]] = ()
    conditions: ClassVar[tuple[Expression, ...]] = ()
    """The clauses of `constraints`."""
    named_values: ClassVar[Mapping[str, int]] = {}
    """The words of the operator's choices, each with the number that a kernel gets for it."""
