"""Finding the rule for a NumPy call, and refusing every call and argument that has none."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from .context import NoRuleError

Rule: TypeAlias = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[Any, Rule] = {}
"""By NumPy function or ufunc, by (ufunc, method name), or by the name of something that only an array can do."""


def rule(*keys: Any) -> Callable[[_Rule], _Rule]:
    """Returns a decorator that registers a function as the rule for each key. Its parameters have NumPy's names."""

    def register(function: _Rule) -> _Rule:
        for key in keys:
            RULES[key] = function
        return function

    return register


def name_of(key: Any) -> str:
    """Returns what a user calls the function, such as `np.linalg.solve` or `np.add.reduceat`."""
    if isinstance(key, str):
        return key
    if isinstance(key, tuple):
        return f"{name_of(key[0])}.{key[1]}"
    module = getattr(key, "__module__", None)
    if module is None:
        return key.__name__
    if module.partition(".")[0] == "numpy":
        module = "np" + module.removeprefix("numpy")
    return f"{module}.{key.__name__}"


def call_rule(key: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Returns the result of the rule for `key`. An argument that the rule does not take is refused, never ignored."""
    function = RULES.get(key)
    if function is None:
        raise NoRuleError(name_of(key), "write it with other NumPy functions, or give the operator an `accuracy`")
    most_positional, names = _parameters(function)
    if most_positional is not None and len(arguments) > most_positional:
        raise NoRuleError(f"{name_of(key)} with {len(arguments)} positional arguments", "name the optional ones")
    for name in options:
        if names is not None and name not in names:
            raise NoRuleError(f"{name_of(key)} with `{name}=`")
    return function(*arguments, **options)


@functools.cache
def _parameters(function: Rule) -> tuple[int | None, frozenset[str] | None]:
    """Returns how many positional arguments a rule takes, and which named ones. None means any."""
    spec = inspect.getfullargspec(function)
    most_positional = None if spec.varargs else len(spec.args)
    names = None if spec.varkw else frozenset(spec.args + spec.kwonlyargs)
    return most_positional, names
