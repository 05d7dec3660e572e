"""An operator declares each field once. Its flag, its CSV column, its JSON key and its part of `repro` all follow.

Each function here returns a Field. It is typed as the field's value, which is what an instance gives for that name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..refs.dtypes import DType
from .errors import InputError
from .parsing import parse_dtype, parse_number, parse_size, show_number

T = TypeVar("T")

HEADER_CHOICES = ("algorithm", "layout")
"""The form choices that a line of a kernel's header settles. A kernel gets the position of their word."""

_COMMON_LETTERS = "hitwFIV"
"""The short flags that every operator's command has."""
_TRUTH_VALUES = {"0": False, "false": False, "1": True, "true": True}


@dataclass(frozen=True)
class Field:
    default: Any
    help: str
    flags: tuple[str, ...]
    """The first is the one that `repro` uses."""
    metavar: str
    parse: Callable[[str], Any]
    show: Callable[[Any], str] = str
    is_size: bool = False
    """On a command line, a size takes lists and ranges."""
    is_choice: bool = False
    """On a command line, a choice takes lists."""
    is_switch: bool = False
    is_type: bool = False
    always_shown: bool = False
    """`repro` names the field even at its default, because a kernel could supply another value."""
    bare_value: str | None = None
    """What the flag means when no value follows it, if it may stand alone."""
    words: tuple[str, ...] = ()
    """The values of a user's choice. A kernel gets the position of one."""
    stride_of: tuple[str, ...] = ()
    """For a row stride, the tensors that have it."""
    neutral: int | None = None
    """What a kernel that never names this size or integer is taken to have built in. With None, it must name it."""
    follows: str | Callable[[Any], float] | None = None
    """An expression, or a function of the problem, that gives both the default and the neutral value."""
    tried: tuple[int, ...] | None = None
    """For an integer, which is a setting: the values that a battery tries."""
    least: int = 0
    form_words: tuple[str, ...] = ()
    """This and the rest are for the fields of `form_fields`."""
    axis_orders: Mapping[tuple[str, str], tuple[int, ...]] | None = None
    overwrites: tuple[str, ...] = ()
    presence_of: tuple[str, ...] = ()

    def named(self, name: str) -> "Field":
        """Returns the field with what follows from its name: flags, unless it has flags of its own."""
        long_flag = f"--{name.replace('_', '-')}"
        has_short_flag = len(name) == 1 and name not in _COMMON_LETTERS
        flags = self.flags or ((f"-{name}", long_flag) if has_short_flag else (long_flag,))
        return replace(self, flags=flags, words=self.words or (self.form_words if name in HEADER_CHOICES else ()))

    def is_alternative(self, name: str) -> bool:
        """Returns whether it is a form choice that only some forms need to have, such as what a backward pass reads."""
        return bool(self.form_words) and name not in ("direction", *HEADER_CHOICES)

    @property
    def is_settled_by_kernel(self) -> bool:
        return bool(self.form_words or self.overwrites)

    def with_default(self, default: Any) -> "Field":
        """Returns the field with another default. Raises InputError if the field cannot have that value."""
        return replace(self, default=self.parse(self.show(default)))


@dataclass(frozen=True)
class Derived:
    expression: str


def size(default: int | str, help: str = "", *, flags: str = "", neutral: int | None = None) -> Any:
    """Declares a size. It becomes a flag that takes ranges, a kernel parameter, and a thing that `check` varies.

    A kernel must name it, unless it has a `neutral` value, or its default is an expression over the other sizes.
    """
    if isinstance(default, str) and not default.strip().isdigit():
        return replace(secondary_size(f"{help} [default: {default}]".strip(), flags=flags), follows=default)
    value = parse_size(str(default))
    return field(value, help, flags, "SIZE", parse_size, is_size=True, always_shown=True, neutral=neutral)


def integer(
    default: int,
    help: str = "",
    *,
    flags: str = "",
    neutral: int | None = None,
    least: int = 1,
    tried: Sequence[int] = (),
) -> Any:
    """Declares a whole number that is no size, such as a window's stride. `check` tries only the `tried` values."""

    def parse(text: str) -> int:
        if (value := parse_size(text)) < least:
            raise InputError(f"{value} is less than {least}")
        return value

    declared = size(parse(str(default)), help, flags=flags, neutral=neutral)
    return replace(declared, parse=parse, tried=tuple(tried), least=least, always_shown=default != neutral)


def derived(expression: str) -> Any:
    """Declares a scalar that follows from the fields, such as an output's height. It has no flag."""
    return Derived(expression)


def secondary_size(help: str, *, flags: str = "", default: int | None = None) -> Any:
    """Declares a size that `repro` leaves out while it has its default."""
    return field(default, help, flags, "SIZE", parse_size, is_size=True)


def number(default: float | Callable[[Any], float], help: str = "", *, flags: str = "") -> Any:
    """Declares a number, such as an epsilon. It becomes a flag and a kernel parameter.

    The default may be a function of the problem.
    """
    if callable(default):
        return field(None, help, flags, "NUMBER", parse_number, show=show_number, follows=default)
    return field(float(default), help, flags, "NUMBER", parse_number, show=show_number)


def switch(default: bool = False, help: str = "", *, flags: str = "") -> Any:
    """Declares a setting that is on or off. Its flag may stand alone or take 0 or 1, and a kernel gets 0 or 1."""
    if default not in (False, True):
        raise ValueError(f"the default of a switch is True or False, not {default!r}")
    declared = spelled_choice(bool(default), help, _TRUTH_VALUES, flags=flags)
    return replace(declared, bare_value="1")


def choice(words: Sequence[str], help: str = "", *, flags: str = "") -> Any:
    """Declares a setting that is one of some words, the first by default. A kernel gets the word's position, from 0."""
    if isinstance(words, str) or not words or not all(isinstance(word, str) and word.isidentifier() for word in words):
        raise ValueError(f"a choice takes a tuple of plain words, as in choice(('erf', 'tanh')), not {words!r}")
    declared = spelled_choice(words[0], help, {word: word for word in words}, flags=flags)
    return replace(declared, words=tuple(words))


def stride(*tensors: str, help: str = "", flags: str = "") -> Any:
    """Declares the distance from one row to the next, in elements, in these tensors. By default rows are packed."""
    if not tensors:
        raise ValueError("a stride needs the names of its tensors, as in stride('x')")
    help = help or f"From one row of {' and '.join(tensors)} to the next. [default: packed]"
    return replace(secondary_size(help, flags=flags), stride_of=tensors)


def bare_flag(help: str, *, flags: str = "") -> Any:
    """Declares a flag that takes no value, and is off by default."""
    return field(False, help, flags, "", _choice_parser(_TRUTH_VALUES), is_switch=True)


def spelled_choice(
    default: Any, help: str, spellings: Mapping[str, Any], *, flags: str = "", always_shown: bool = False
) -> Any:
    """Declares a field with a few values. Where a value has several spellings, the first is the one that is shown."""
    shown: dict[Any, str] = {}
    for word, value in spellings.items():
        shown.setdefault(value, word)
    metavar = "|".join(shown.values())
    parse = _choice_parser(spellings)
    return field(
        default, help, flags, metavar, parse, show=shown.__getitem__, is_choice=True, always_shown=always_shown
    )


def element_type(default: DType | None, help: str, allowed: Sequence[DType]) -> Any:
    """Declares the type of some of the tensors."""

    def parse(text: str) -> DType:
        dtype = parse_dtype(text)
        if dtype not in allowed:
            raise InputError(f"{dtype} is not one of {', '.join(map(str, allowed))}")
        return dtype

    metavar = "|".join(map(str, allowed))
    return field(default, help, "", metavar, parse, is_choice=True, is_type=True, always_shown=default is not None)


def field(default: Any, help: str, flags: str, metavar: str, parse: Callable[[str], Any], **settings: Any) -> Any:
    """Declares a field with a parser of its own. `flags` are separated by spaces, and `settings` go to Field."""
    return Field(default, help, tuple(flags.split()), metavar, parse, **settings)


def _choice_parser(spellings: Mapping[str, T]) -> Callable[[str], T]:
    lowered = {word.lower(): value for word, value in spellings.items()}

    def parse(text: str) -> T:
        try:
            return lowered[text.strip().lower()]
        except KeyError:
            raise InputError(f"{text!r} is not one of {', '.join(spellings)}") from None

    return parse
