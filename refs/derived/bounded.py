"""The array that a reference works on: float64 values, each with a radius within which a right kernel's value lies.

It is not a subclass of ndarray, so NumPy cannot reach the values without asking. Every way of asking either goes
to a rule, or to `Bounded.plain`, which refuses values that are not exact.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..dtypes import Array
from .axes import NO_SOURCES, Origins
from .context import NoRuleError, current
from .dispatch import RULES, call_rule, name_of

FLOAT = np.dtype(np.float64)
INTEGER = np.dtype(np.int64)
BOOLEAN = np.dtype(np.bool_)

_USE_NUMPY = "the value has a rounding error, which would be lost; keep to NumPy's functions and hipdriver.erf"
_USE_WHERE = "rounding could decide it either way; use np.where"
_USE_NP_ZEROS = (
    "the values have rounding errors, which a plain array would lose; make arrays inside the reference with "
    "np.zeros, np.zeros_like or np.stack, and index only those and the inputs with computed indices"
)


@dataclass(slots=True)
class Facts:
    """What holds for all the elements of an array. Views share one object, so that an assignment updates them all."""

    exact: bool = False
    """Every radius is 0."""
    whole: float | None = None
    """A number if the array came from whole numbers by sums and products that no order of evaluation rounds.

    The number is the largest sum of magnitudes behind any element, or 0 if nothing was added. The radii are kept all
    the same, because a kernel may move a later division inside those sums.
    """
    exponential: bool = False
    """The values are multiples of exponentials, so an online softmax may rescale their sum at each term."""
    has_tail: bool = False
    """The values went through exp, tanh or erf, whose far tails kernels compute only to an absolute accuracy."""
    is_reduction: bool = False
    """The values are sums along an axis, or multiples of them such as means."""
    is_logistic: bool = False
    """The values are 1 + exp(x), or plus or minus its logarithm, and so one step from a sigmoid."""
    is_deviation: bool = False
    """The values are differences from a mean."""
    is_spread: bool = False
    """The values are products of two such differences, whose sum Welford's method makes from other terms."""

    def include(self, other: "Facts") -> None:
        """Weakens these facts so that they also hold for elements taken from another array."""
        self.exact = self.exact and other.exact
        self.whole = None if self.whole is None or other.whole is None else max(self.whole, other.whole)
        self.exponential = self.exponential or other.exponential
        self.has_tail = self.has_tail or other.has_tail
        self.is_reduction = self.is_reduction or other.is_reduction
        self.is_logistic = self.is_logistic or other.is_logistic
        self.is_deviation = self.is_deviation or other.is_deviation
        self.is_spread = self.is_spread or other.is_spread

    def copy(self) -> "Facts":
        return replace(self)


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a method that calls the NumPy function of the same name."""

    def method(self: "Bounded", *arguments: Any, **options: Any) -> Any:
        return _call(function, function, (self, *arguments), options)

    return method


def _in_place(ufunc: np.ufunc) -> Callable[..., Any]:
    """Returns an operator such as `+=`. A single number is not changed in place, as NumPy's scalars are not."""

    def operator(self: "Bounded", other: Any) -> Any:
        if self.ndim == 0:
            return ufunc(self, other)
        return ufunc(self, other, out=(self,))

    return operator


class Bounded(NDArrayOperatorsMixin):
    """An array of intervals. A radius of NaN means that a right kernel may have anything there, even NaN."""

    __slots__ = ("dtype", "facts", "notes", "origins", "radius", "value")

    def __init__(
        self,
        value: Array,
        radius: Array,
        facts: Facts,
        origins: Origins | None = None,
        dtype: np.dtype[Any] = FLOAT,
    ) -> None:
        self.value = value
        self.radius = radius
        """Laid out in memory as `value` is, so that NumPy makes a view of both or a copy of both."""
        self.facts = facts
        self.origins = (NO_SOURCES,) * value.ndim if origins is None else origins
        self.dtype = dtype
        """The type that the reference sees. Integers and booleans are held in float64 too: "0 or 1" is 0.5 ± 0.5."""
        self.notes: dict[str, Array] = {}
        """Further arrays of the same shape that move with the elements. `results` names them."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    @property
    def size(self) -> int:
        return self.value.size

    def __len__(self) -> int:
        return len(self.value)

    def __repr__(self) -> str:
        return f"{self.value} ± {self.radius}"

    def __format__(self, specification: str) -> str:
        return f"{self.value:{specification}} ± {self.radius:{specification}}"

    # What rules ask.

    def is_certain(self) -> bool:
        """Returns whether every right kernel has exactly these values."""
        return self.facts.exact or self.facts.whole is not None or not self.radius.any()

    def reach(self) -> Array:
        """Returns the largest magnitude that each element can have."""
        if self.facts.exact:
            return np.abs(self.value)
        return np.abs(self.value) + self.radius

    def ends(self) -> tuple[Array, Array]:
        """Returns the least and the greatest value that each element can have."""
        if self.facts.exact:
            return self.value, self.value
        return self.value - self.radius, self.value + self.radius

    def final_ends(self) -> tuple[Array, Array]:
        """Returns `ends` for a step such as a comparison, which no kernel can move inside the sums before it."""
        if self.facts.whole is not None:
            return self.value, self.value
        return self.ends()

    # The ways out.

    def plain(self, through: str, advice: str = _USE_NUMPY) -> Array:
        """Returns a copy of the values as an ordinary array. Raises NoRuleError unless they are certain."""
        if not self.is_certain():
            raise NoRuleError(through, advice)
        if self.dtype.kind == "f":
            current().left_through = through
        return self.value.astype(self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype is not None and np.dtype(dtype).kind == "O":
            raise NoRuleError("np.vectorize or an array of objects", "keep to NumPy's functions and hipdriver.erf")
        values = self.plain("a conversion to a plain array (by assigning, indexing or np.vectorize)", _USE_NP_ZEROS)
        if not copy:
            values.flags.writeable = False  # The caller expects a view, but writing to this would change nothing.
        return values if dtype is None else values.astype(dtype, copy=False)

    def __bool__(self) -> bool:
        if not self.is_certain():
            return bool((self != 0).plain("`if` or bool()", _USE_WHERE))
        return bool(self.value)

    def __float__(self) -> float:
        return float(self.plain("float() or a function of the math module").item())

    def __int__(self) -> int:
        return int(self.astype(INTEGER).plain("int()", _USE_WHERE).item())

    def __index__(self) -> int:
        if self.ndim != 0 or self.dtype.kind not in "iu":
            raise TypeError("only a single integer can be used as an index")
        return int(self.plain("an index into a list or a plain array", _USE_NP_ZEROS))

    def __round__(self, decimals: int | None = None) -> Any:
        if decimals is None:
            return np.rint(self).astype(INTEGER)
        return self.round(decimals)

    def item(self, *position: Any) -> Any:
        return self.plain(".item()").item(*position)

    def tolist(self) -> Any:
        return self.plain(".tolist()").tolist()

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __reduce__(self) -> Any:
        raise NoRuleError("pickle")

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(np.ndarray, name):
            raise NoRuleError(f"the array's .{name}")
        raise AttributeError(f"an array has no attribute {name!r}")

    # The ways to the rules.

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__":
            if options:
                return _call_ufunc_with_options(ufunc, inputs, options)
            return _call(ufunc, ufunc, inputs, options)
        if method == "at":
            return call_rule((ufunc, method), inputs, options)
        if method == "outer":
            left, right = inputs
            return ufunc(np.reshape(left, np.shape(left) + (1,) * np.ndim(right)), right, **options)
        options.setdefault("axis", 0)
        return _call((ufunc, method), getattr(ufunc, method), inputs, options)

    def __array_function__(self, function: Any, types: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return _call(function, function, arguments, options)

    def __getitem__(self, index: Any) -> Any:
        return RULES["getitem"](self, index)

    def __setitem__(self, index: Any, values: Any) -> None:
        RULES["setitem"](self, index, values)

    def astype(self, dtype: Any, **options: Any) -> Any:
        return call_rule(np.astype, (self, dtype), options)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return _call(np.reshape, np.reshape, (self, shape[0] if len(shape) == 1 else shape), options)

    def transpose(self, *axes: Any) -> Any:
        return _call(np.transpose, np.transpose, (self, axes[0] if len(axes) == 1 else axes or None), {})

    def copy(self, order: str = "C") -> Any:
        return RULES[np.copy](self, order)

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.sort(self, *arguments, **options)

    def clip(self, min: Any = None, max: Any = None, **options: Any) -> Any:
        return np.clip(self, min, max, **options)

    def conj(self) -> Any:
        return self.copy()

    @property
    def real(self) -> "Bounded":
        return self

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    all = _method(np.all)
    any = _method(np.any)
    argmax = _method(np.argmax)
    argmin = _method(np.argmin)
    argsort = _method(np.argsort)
    cumprod = _method(np.cumprod)
    cumsum = _method(np.cumsum)
    diagonal = _method(np.diagonal)
    dot = _method(np.dot)
    max = _method(np.max)
    mean = _method(np.mean)
    min = _method(np.min)
    nonzero = _method(np.nonzero)
    prod = _method(np.prod)
    ravel = _method(np.ravel)
    repeat = _method(np.repeat)
    round = _method(np.round)
    squeeze = _method(np.squeeze)
    std = _method(np.std)
    sum = _method(np.sum)
    swapaxes = _method(np.swapaxes)
    take = _method(np.take)
    trace = _method(np.trace)
    var = _method(np.var)

    __iadd__ = _in_place(np.add)
    __isub__ = _in_place(np.subtract)
    __imul__ = _in_place(np.multiply)
    __itruediv__ = _in_place(np.divide)
    __ifloordiv__ = _in_place(np.floor_divide)
    __imod__ = _in_place(np.remainder)
    __ipow__ = _in_place(np.power)
    __iand__ = _in_place(np.bitwise_and)
    __ior__ = _in_place(np.bitwise_or)


KEEPS_ARRAY: set[Any] = set()
"""The functions that may return a view of their argument or write to it, and so cannot work on a plain copy."""


def _call(key: Any, function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Returns the result of a NumPy call that has a Bounded among its arguments."""
    if "out" in options:
        options = dict(options)
        target = options.pop("out")
        result = _call(key, function, arguments, options)
        return result if target is None else _store(result, target, key)
    if _are_certain_integers(arguments) and _are_certain_integers(options.values()) and key not in KEEPS_ARRAY:
        result = _call_on_integers(function, arguments, options)
        if result is not None:
            return result
    return call_rule(key, arguments, options)


def _are_certain_integers(arguments: Any) -> bool:
    for argument in arguments:
        if isinstance(argument, Bounded):
            if argument.dtype.kind == "f" or not argument.is_certain():
                return False
        elif isinstance(argument, list | tuple) and not _are_certain_integers(argument):
            return False
    return True


def _call_on_integers(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Returns NumPy's own result if it is made of integers too, since nothing is rounded then. Otherwise None."""

    def unwrap(argument: Any) -> Any:
        if isinstance(argument, Bounded):
            values = argument.value.astype(argument.dtype)
            values.flags.writeable = False
            return values
        if isinstance(argument, list | tuple):
            return type(argument)(unwrap(each) for each in argument)
        return argument

    def wrap(result: Any) -> Any:
        if isinstance(result, np.ndarray | np.generic):
            return RULES["integers"](result)
        return result

    if isinstance(function, np.ufunc) and function.signature is None:
        current().reserve(np.broadcast(*unwrap(arguments)).size)
    result = function(*unwrap(arguments), **{name: unwrap(option) for name, option in options.items()})
    parts = result if isinstance(result, tuple) else (result,)
    if any(np.asarray(part).dtype.kind not in "biu" for part in parts):
        return None
    return tuple(wrap(part) for part in parts) if isinstance(result, tuple) else wrap(result)


def _call_ufunc_with_options(ufunc: np.ufunc, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    target = options.pop("out", None)
    mask = options.pop("where", True)
    dtype = options.pop("dtype", None)
    if dtype is not None:
        inputs = tuple(RULES[np.astype](each, dtype) for each in inputs)
    result = _call(ufunc, ufunc, inputs, options)
    if mask is not True:
        if target is None:
            raise NoRuleError(f"{name_of(ufunc)} with `where=` and no `out=`", "the other elements have no value")
        result = RULES[np.where](mask, result, target[0])
    if dtype is not None and result.dtype.kind == "f":
        result = result.astype(dtype)
    return result if target is None else _store(result, target, ufunc)


def _store(result: Any, target: Any, key: Any) -> Any:
    """Writes a result to the array given as `out=`, and returns that array."""
    if isinstance(target, tuple):
        if len(target) != 1:
            raise NoRuleError(f"{name_of(key)} with `out=`")
        target = target[0]
    if isinstance(result, Bounded):
        if result.dtype.kind == "f" and target.dtype.kind in "biu":
            raise TypeError(f"cannot store the floating-point result of {name_of(key)} in an array of {target.dtype}")
        if not isinstance(target, Bounded):
            result = result.plain(f"{name_of(key)} into a plain array", _USE_NP_ZEROS)
    target[...] = result
    return target
