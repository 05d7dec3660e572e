"""The fields that a kernel settles for itself, by its header or by the buffers that it names. See `forms`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .fields import bare_flag, choice, spelled_choice, switch


def form_choice(
    words: Sequence[str],
    help: str = "",
    *,
    flags: str = "",
    default: str | None = None,
    aliases: Mapping[str, str] | None = None,
) -> Any:
    """Declares a choice between an operator's forms, by default the first word.

    One named `algorithm` or `layout` is settled by that line of a kernel's header, and any other, such as `direction`,
    by the buffers that the kernel names. `aliases` has further spellings, each with its word.
    """
    if isinstance(words, str) or not words or not all(isinstance(word, str) and word.islower() for word in words):
        raise ValueError(f"a form choice takes a tuple of words in lower case, not {words!r}")
    spellings = {word: word for word in words} | dict(aliases or {})
    default = default or words[0]
    if strangers := {default, *spellings.values()}.difference(words):
        raise ValueError(f"'{strangers.pop()}' is not one of {', '.join(words)}")
    return replace(spelled_choice(default, help, spellings, flags=flags, always_shown=True), form_words=tuple(words))


def layouts(
    orders: Mapping[str, Mapping[str, Sequence[int]]],
    help: str = "",
    *,
    flags: str = "",
    aliases: Mapping[str, str] | None = None,
) -> Any:
    """Declares the field `layout`, as in `layouts({"nchw": {}, "nhwc": {"x y": (0, 2, 3, 1)}})`.

    For each word, it gives tensors' axes as they lie in memory, the outermost first. A reference sees only the declared
    order, which is also that of any tensor that is not listed.
    """
    choice(tuple(orders))  # Checks that a header can name each word.
    by_tensor = {
        (word, tensor): tuple(order)
        for word, listed in orders.items()
        for tensors, order in listed.items()
        for tensor in tensors.split()
    }
    for order in by_tensor.values():
        if sorted(order) != list(range(len(order))):
            raise ValueError(f"a layout names each axis once, by its position from 0, and {order} does not")
    return replace(form_choice(tuple(orders), help, flags=flags, aliases=aliases), axis_orders=by_tensor)


def overwrite(source: str, result: str, *, help: str = "", flags: str = "") -> Any:
    """Declares a flag under which the output `result` is written over the input `source`.

    A kernel that names no `result` works so. One that names it and takes this flag too is tried both ways.
    """
    return replace(bare_flag(help or f"Write {result} over {source}.", flags=flags), overwrites=(source, result))


def presence(*tensors: str, default: bool = False, help: str = "", flags: str = "") -> Any:
    """Declares a switch that says whether a problem has these optional tensors.

    A kernel that takes both the tensors and the switch gets null pointers while it is off.
    """
    if not tensors:
        raise ValueError("presence needs the names of its tensors, as in presence('bias')")
    declared = switch(default, help or f"With {' and '.join(tensors)}.", flags=flags)
    return replace(declared, presence_of=tensors, always_shown=True)
