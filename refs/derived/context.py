"""What every rule needs to know about the derivation that is running: how the kernel rounds, and the work so far."""

from contextvars import ContextVar

from ..accuracy import exact_limit
from ..dtypes import F32, F64, TF32, DType

_NEARLY = 0.99
"""Low enough that bf16's largest number counts as nearly f32's."""


class NoRuleError(Exception):
    """A reference did something through which no error bound can be carried."""

    def __init__(self, name: str, advice: str = "") -> None:
        super().__init__(name, advice)
        self.name = name
        """The NumPy function or method, such as `np.fft.fft`."""
        self.advice = advice

    def __str__(self) -> str:
        message = f"no error bound can be derived through {self.name}"
        return f"{message}: {self.advice}" if self.advice else message


class Context:
    """The arithmetic of the kernel under test, and counts of what the reference has done."""

    def __init__(self, element: DType, compute: DType, strict: bool, most_elements: int | None) -> None:
        self.element = element
        self.compute = compute
        self.strict = strict
        self.most_elements = most_elements

        # tf32 only narrows the factors of products, and an integer kernel does its other arithmetic in f32.
        rounds_as = F32 if compute == TF32 or compute.kind == "int" else compute.part
        # In f64 the reference, and the ends of its intervals, are rounded as coarsely as the kernel's values.
        self.u = 2 * F64.roundoff if rounds_as == F64 else rounds_as.roundoff
        self.tiny = rounds_as.tiny
        self.largest = rounds_as.largest
        self.nearly_infinite = _NEARLY * self.largest
        """An operand this large is a mask, such as -1e300 or the type's lowest number, and stands for infinity."""
        self.rounds_as = rounds_as
        self.holds_constants = F32 if rounds_as == F64 else rounds_as
        """A constant that this type cannot hold was rounded when it was written or computed."""
        self.exact_limit = exact_limit(compute if compute.kind == "int" else rounds_as)

        self.operations = 0
        self.product_operations = 0
        self.largest_array = 0
        self.summed_axes: dict[str, frozenset[int]] = {}
        self.left_through: str | None = None
        """The conversion, such as `float()`, by which exact floating-point data last became plain numbers."""

    def reserve(self, elements: int) -> None:
        """Notes that an array of this many elements is about to be made. Raises MemoryError if that is too many."""
        if elements <= self.largest_array:
            return
        if self.most_elements is not None and elements > self.most_elements:
            raise MemoryError(
                f"the reference makes an array of {elements:,} elements, and the limit is {self.most_elements:,}"
            )
        self.largest_array = elements


RUNNING: ContextVar[Context | None] = ContextVar("derivation", default=None)


def current() -> Context:
    """Returns the context of the derivation that this thread is running."""
    context = RUNNING.get()
    if context is None:
        raise NoRuleError("another thread or a later call", "a reference must use its arrays only while it runs")
    return context
