"""Cutting a file down to the code that a kernel reaches, with every line number kept."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence

from .declarations import Declaration
from .reach import Reach
from .tokens import Token, closing, spell, split_commas, text_at
from .unit import Unit


def cut(unit: Unit, declarations: Sequence[Declaration], reach: Reach, kernels: Collection[Declaration]) -> str:
    """Returns the text to compile for these kernels."""
    pieces = list(unit.pieces)
    kept = set(reach.kept)
    dropped = [declaration for declaration in declarations if declaration not in kept]
    _blank_declarations(pieces, unit, dropped)
    for declaration in reach.unneeded_skipped:
        for token in declaration.tokens:
            pieces[token.first] = _newlines(token.text)
    _write_out_shared_macro_calls(pieces, unit, dropped)
    for kernel in kernels:
        _repeat_launch_bound(pieces, kernel)
    return "".join(pieces)


def _newlines(text: str) -> str:
    return "\n" * text.count("\n")


def _blank_declarations(pieces: list[str], unit: Unit, dropped: Sequence[Declaration]) -> None:
    skipped = {token.first for token in unit.skipped}
    end_of_previous = {id(token): previous.last for previous, token in itertools.pairwise(unit.tokens)}
    for declaration in dropped:
        first = declaration.tokens[0]
        # A macro just before the declaration that is empty to us may be an attribute to the compiler, so it goes too.
        gap = range(end_of_previous.get(id(first), -1) + 1, first.first)
        empty_macros = [position for position in gap if position not in skipped and _is_code(pieces[position])]
        for position in (*empty_macros, *range(first.first, declaration.tokens[-1].last + 1)):
            if position not in unit.directives:
                pieces[position] = _newlines(pieces[position])


def _is_code(piece: str) -> bool:
    """Returns False for white space, a directive or a comment."""
    return bool(piece.strip()) and not piece.lstrip().startswith(("#", "/"))


def _write_out_shared_macro_calls(pieces: list[str], unit: Unit, dropped: Sequence[Declaration]) -> None:
    """One macro call can make both code to keep and code to drop. The call is then replaced by the code to keep."""
    dropped_tokens = {id(token) for declaration in dropped for token in declaration.tokens}
    kept_by_call: dict[int, list[Token]] = defaultdict(list)
    for token in unit.tokens:
        if token.made_by and id(token) not in dropped_tokens and pieces[token.first] != unit.pieces[token.first]:
            kept_by_call[token.first].append(token)
    for position, tokens in kept_by_call.items():
        pieces[position] = spell(tokens)


def _repeat_launch_bound(pieces: list[str], kernel: Declaration) -> None:
    """A host compiler has no use for `__launch_bounds__`, so its first argument is repeated in the kernel's body."""
    assert kernel.parameter_list is not None
    tokens = kernel.tokens
    after_parameters = tokens[closing(tokens, kernel.parameter_list) :]
    body = next((token for token in after_parameters if token.text == "{"), None)
    if body is None or body.made_by:
        return
    for position, token in enumerate(tokens[: kernel.parameter_list]):
        if token.text == "__launch_bounds__" and text_at(tokens, position + 1) == "(":
            arguments = split_commas(tokens[position + 2 : closing(tokens, position + 1)], "(")
            pieces[body.first] += f" HIPDRIVER_BOUND({spell(arguments[0])})"
