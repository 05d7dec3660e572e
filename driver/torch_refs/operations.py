"""Carrying out the ATen operations that a reference's calls come to.

An operation takes the first of these ways that is open to it: PyTorch's own result, if it makes integers of certain
integers; its rule; a view of the same storage; or PyTorch's decomposition into other operations. Nothing is guessed.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..refs.derived import NoRuleError
from ..refs.derived.context import current
from ..refs.derived.results import refuse_if_computed_outside
from . import elementwise, layers, movement, reductions, windows  # noqa: F401  Importing them registers the rules.
from .table import RULES, Rule
from .tensors import Traced, has_certain_integers, new_tensor, plain_values, rounded, twin_of, unrounded, values_of

_PLACEMENT = frozenset({"layout", "device", "pin_memory", "memory_format", "non_blocking"})
"""The options that have no bearing on values."""
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_UNMARKED_VIEWS = frozenset({"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"})
_UNINITIALISED = frozenset({"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"})


class NoOperationError(NoRuleError):
    """An ATen operation has no rule. The call that led to it is not known here."""


class _Call:
    """One ATen operation with its arguments."""

    def __init__(self, operation: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.operation, self.arguments, self.options = operation, arguments, options
        self.tensors = [each for each in tree_leaves((arguments, options)) if isinstance(each, torch.Tensor)]
        self.name, _, overload = operation.__name__.partition(".")
        self.is_in_place = operation._schema.is_mutable
        self.rule = None
        if operation.namespace == "aten":
            self.rule = RULES.get(f"{_out_of_place(self.name) if self.is_in_place else self.name}.{overload}")

    def run(self, function: Callable[..., Any], stand_in: Callable[[torch.Tensor], Any]) -> Any:
        """Returns the result of a function that gets a stand-in for each tensor."""
        arguments, options = tree_map_only(torch.Tensor, stand_in, (self.arguments, self.options))
        return function(*arguments, **options)

    def on_twins(self) -> Any:
        """Returns PyTorch's result, and raises its errors."""
        types = {tensor.dtype for tensor in self.tensors if tensor.is_floating_point()}
        if self.rule and self.rule.is_product and not self.is_in_place and types in ({torch.half}, {torch.bfloat16}):
            wide = self.run(self.operation, lambda each: twin_of(each).to(_at_least_f32(each.dtype)))
            return wide.to(*types)
        return self.run(self.operation, twin_of)

    def has_tag(self, tag: Any) -> bool:
        return tag in self.operation.tags

    def is_composite(self) -> bool:
        """Returns whether PyTorch itself only ever carries it out through other operations."""
        return torch._C._dispatch_has_kernel_for_dispatch_key(self.operation.name(), _COMPOSITE)

    def no_rule(self) -> NoOperationError:
        if any(not each.is_floating_point() and not has_certain_integers(each) for each in self.tensors):
            advice = "rounding could change the integers or the mask that it is given; use torch.where"
        else:
            advice = "write it with other PyTorch functions, or give the operator an `accuracy`"
        return NoOperationError(f"{self.operation.namespace}.{self.name}", advice)


def _out_of_place(name: str) -> str:
    """Returns `add` for `add_`, and `__lshift__` for `__ilshift__`."""
    return name.replace("__i", "__", 1) if name.startswith("__") else name.removesuffix("_")


def _at_least_f32(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.is_floating_point else dtype


class Operations(TorchDispatchMode):  # type: ignore[misc]
    """Takes over all the ATen operations of one thread."""

    def __init__(self) -> None:
        super().__init__()
        self.numbers: dict[float, float] = {}
        """The problem's numbers among the arguments of the running call. The dispatcher keeps only their values."""
        self._decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first operation would import PyTorch's compiler, which takes seconds."""
        return False

    def __enter__(self) -> "Operations":
        """The base class also saves and restores global flags, which several threads would leave wrong."""
        _push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _pop_mode()

    def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return self._carry_out(_Call(operation, arguments, options or {}))

    def _carry_out(self, call: _Call) -> Any:
        if call.name == "_local_scalar_dense":
            return plain_values(call.arguments[0], ".item(), float(), int() or `if`").item()
        if call.name == "lift_fresh":
            return _taken_in(call.arguments[0])
        if call.is_in_place and not (call.arguments and isinstance(call.arguments[0], Traced)):
            raise NoRuleError("a change to a tensor from outside the reference", "clone it first")
        if call.rule is None and call.is_composite():
            return self._by_steps(call)
        if call.operation.is_view or call.name in _UNMARKED_VIEWS:
            return _view(call)
        if call.has_tag(torch.Tag.inplace_view):
            return _view_in_place(call)

        result = _of_integers(call)
        if result is NotImplemented and call.rule:
            result = self._by_rule(call, call.rule)
        if result is not NotImplemented:
            return result
        if call.is_composite():
            return self._by_steps(call)
        if call.operation in decomposition_table and call.operation not in self._decomposing:
            return self._by_definition(call)
        raise call.no_rule()

    def _decomposed(self, call: _Call, decomposition: Callable[..., Any]) -> Any:
        self._decomposing.append(call.operation)
        try:
            with self:
                return decomposition(*call.arguments, **call.options)
        finally:
            self._decomposing.pop()

    def _by_steps(self, call: _Call) -> Any:
        """Returns the result by the steps that PyTorch takes. `decompose` would prefer those of its compiler."""
        return self._decomposed(call, partial(call.operation._op_dk, _COMPOSITE))

    def _by_definition(self, call: _Call) -> Any:
        """Returns the result by the formula that PyTorch has for its compiler."""
        try:
            result = self._decomposed(call, decomposition_table[call.operation])
        except NoOperationError:
            raise call.no_rule() from None
        if result is NotImplemented:
            raise call.no_rule()
        if call.is_in_place:
            return result

        def own(tensor: Traced) -> Traced:
            """A formula may return a view of an operand, where the operation returns a copy."""
            if any(isinstance(each, Traced) and each.shared is tensor.shared for each in call.tensors):
                return new_tensor(tensor.twin.clone(), unrounded(tensor))
            return tensor

        return tree_map_only(Traced, own, result)

    def _by_rule(self, call: _Call, rule: Rule) -> Any:
        types = {each.dtype for each in call.tensors if each.is_floating_point()}
        types |= {call.options.get("dtype")} - {None}
        only_selects = rule.selects and len(types) == 1 and types.pop().is_floating_point
        try:
            values = self._apply(call, rule, unrounded if only_selects else _reader(call))
        except (ValueError, IndexError, TypeError):
            call.on_twins()  # If the mistake is in the arguments, PyTorch has the better words for it.
            raise
        if values is NotImplemented:
            return values
        twins = call.on_twins()
        if call.is_in_place:
            target = call.arguments[0]
            target.shared.write(target.twin, values)
            return target
        if isinstance(twins, torch.Tensor):
            return new_tensor(twins, values)
        if only_selects and not twins[-1].is_floating_point():  # Positions, which rounding can change.
            values = (*values[:-1], self._apply(call, rule, values_of)[-1])
        return tuple(new_tensor(twin, each) for twin, each in zip(twins, values, strict=True))

    def _apply(self, call: _Call, rule: Rule, read: Callable[[torch.Tensor], Any]) -> Any:
        """Returns what the rule makes of the arguments. An option that it does not take is refused, never ignored."""
        common = _common_type(call) if rule.converts_numbers else None

        def operand(given: Any) -> Any:
            if isinstance(given, torch.Tensor):
                return read(given)
            if isinstance(given, list | tuple):
                return [operand(each) for each in given]
            return self.numbers.get(given, given) if isinstance(given, float) else given

        arguments = [operand(each) for each in call.arguments]
        if common:
            arguments = [rounded(each, common) if isinstance(each, int | float) else each for each in arguments]
        options = {name: operand(each) for name, each in call.options.items() if name not in _PLACEMENT}
        if unknown := options.keys() - rule.keywords:
            raise NoOperationError(f"aten.{call.name} with `{unknown.pop()}=`")
        if "element" in rule.keywords:
            options["element"] = call.tensors[0].dtype
        return rule.function(*arguments, **options)


def _common_type(call: _Call) -> torch.dtype | None:
    """Returns the floating-point type to which an elementwise operation converts its operands, if there is one."""
    floats = [each for each in call.tensors if each.is_floating_point()]
    types = {each.dtype for each in floats if each.ndim > 0} or {each.dtype for each in floats}
    return types.pop() if len(types) == 1 else None


def _reader(call: _Call) -> Callable[[torch.Tensor], Any]:
    """Returns the function that gives a tensor's values as this operation's arithmetic sees them."""
    common = _common_type(call) if call.has_tag(torch.Tag.pointwise) else None

    def read(tensor: torch.Tensor) -> Any:
        if common is None or tensor.dtype in (common, torch.bool):
            return values_of(tensor)
        return rounded(values_of(tensor), common)

    return read


def _taken_in(tensor: torch.Tensor) -> torch.Tensor:
    """Returns a tensor that PyTorch has just made of plain numbers, as `torch.from_numpy` does."""
    if isinstance(tensor, Traced):
        return tensor
    if has_certain_integers(tensor):
        return new_tensor(tensor.clone())
    if tensor.dtype != torch.float64:  # Its values look exact, even if they were computed.
        refuse_if_computed_outside(current())
    return new_tensor(tensor.clone(), unrounded(tensor))


def _view(call: _Call) -> Any:
    base = call.arguments[0]
    if not isinstance(base, Traced):
        return call.run(call.operation, lambda tensor: twin_of(tensor) if isinstance(tensor, Traced) else tensor)

    def share(twin: torch.Tensor) -> Traced:
        if twin.dtype.is_complex:
            raise NoRuleError("complex numbers", "give the operator an `accuracy`")
        if twin.is_neg():
            raise call.no_rule()
        if twin.dtype == base.dtype:
            return Traced(twin, base.shared)
        if twin.is_floating_point() or not has_certain_integers(base):
            raise NoRuleError("a view of a tensor's bits", "give the operator an `accuracy`")
        base.shared.has_other_types = True
        return Traced(twin, base.shared)

    return tree_map_only(torch.Tensor, share, call.on_twins())


def _view_in_place(call: _Call) -> Traced:
    """Returns the tensor after an operation such as `unsqueeze_`, which changes its shape and strides."""
    if call.name in ("resize_", "resize_as_", "set_"):
        raise call.no_rule()
    tensor = call.arguments[0]
    call.on_twins()
    with torch._C._DisableTorchDispatch():
        tensor.data = Traced(tensor.twin, tensor.shared)
    return tensor


def _of_integers(call: _Call) -> Any:
    """Returns PyTorch's own result if it makes integers of certain integers, and otherwise NotImplemented."""
    if not all(has_certain_integers(each) for each in call.tensors) or call.has_tag(torch.Tag.nondeterministic_seeded):
        return NotImplemented
    if call.operation.namespace != "aten" or (call.options.get("dtype") or torch.int64).is_floating_point:
        return NotImplemented
    if call.has_tag(torch.Tag.pointwise):
        current().reserve(math.prod(np.broadcast_shapes(*[each.shape for each in call.tensors])))
    elif not call.tensors and call.arguments and isinstance(call.arguments[0], list):
        current().reserve(math.prod(call.arguments[0]))
    twins = call.on_twins()
    if call.is_in_place:
        return call.arguments[0]
    if not all(has_certain_integers(each) for each in tree_leaves(twins) if isinstance(each, torch.Tensor)):
        return NotImplemented
    if call.name in _UNINITIALISED:
        twins.zero_()
    return tree_map_only(torch.Tensor, lambda twin: new_tensor(twin.clone()), twins)
