"""A file and its includes as one list of pieces, with the tokens that a compiler finds in them."""

import bisect
import contextlib
import gc
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from .files import Directive, Passage
from .macros import Macros
from .outline import KERNEL_QUALIFIERS, Condition, Inserted, Outline, Step
from .tokens import Token, closing, spell


class _Origin(NamedTuple):
    piece: int
    path: Path
    line: int


@dataclass
class Unit:
    pieces: list[str] = field(default_factory=list)
    """The text to compile. Each piece is one token, one run of white space, one comment or one directive."""
    tokens: list[Token] = field(default_factory=list)
    """The tokens of the branches that are taken, with macros expanded."""
    skipped: list[Token] = field(default_factory=list)
    """The tokens of the other branches, as they are written."""
    undecided: set[int] = field(default_factory=set)
    """The pieces of the skipped tokens that the compiler may take after all."""
    directives: set[int] = field(default_factory=set)
    """The pieces that must stay even if the code around them is cut."""
    conditions: dict[int, Condition] = field(default_factory=dict)
    """Each condition that was reached, by its piece."""
    macro_words: dict[str, set[str]] = field(default_factory=dict)
    """Each macro that the files define in a branch that is taken or undecided, with the words of its definitions."""
    undecided_macros: set[str] = field(default_factory=set)
    """The macros that have a definition in a branch that is skipped, but that the compiler may take after all."""
    pragma_words: dict[int, set[str]] = field(default_factory=dict)
    """The words of each `#pragma unroll`, by its piece. One may be all that names a constant."""
    origins: list[_Origin] = field(default_factory=list)

    def through_macros(self, words: Iterable[str]) -> set[str]:
        """Returns the words, with all that the macros among them may expand to."""
        found = set(words)
        new_words = found
        while new_words:
            new_words = {word for name in new_words for word in self.macro_words.get(name, ())} - found
            found |= new_words
        return found

    def where(self, piece: int) -> str:
        """Returns the place of a piece in the user's files, as FILE:LINE."""
        return "{}:{}".format(*self.place(piece))

    def place(self, piece: int) -> tuple[Path, int]:
        """Returns the file and the line of a piece."""
        origin = self.origins[bisect.bisect(self.origins, piece, key=lambda origin: origin.piece) - 1]
        lines_between = sum(text.count("\n") for text in self.pieces[origin.piece : piece])
        return origin.path, origin.line + lines_between


def build_unit(outline: Outline) -> Unit:
    unit = Unit()
    macros = Macros(dict(outline.macros))
    given = set(macros.table)
    with _garbage_collector_paused():
        for step in outline.steps:
            if isinstance(step, Inserted):
                _add_inserted(unit, step)
            elif isinstance(step.part, Passage):
                _add_passage(unit, step, step.part, macros)
            else:
                _add_directive(unit, step, step.part)
                if step.is_taken and step.part.name not in given:
                    macros.apply(step.part)
    return unit


@contextlib.contextmanager
def _garbage_collector_paused() -> Iterator[None]:
    """Tokens are many and form no cycles. Searching them for cycles would take as long as making them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _add_inserted(unit: Unit, inserted: Inserted) -> None:
    unit.directives.add(len(unit.pieces))
    unit.pieces.append(inserted.text)
    if inserted.origin:
        unit.origins.append(_Origin(len(unit.pieces), *inserted.origin))


def _add_passage(unit: Unit, step: Step, passage: Passage, macros: Macros) -> None:
    tokens = passage.tokens(start=len(unit.pieces))
    unit.pieces += [piece.text for piece in passage.pieces]
    if not step.is_taken:
        unit.skipped += tokens
        if step.is_undecided:
            unit.undecided.update(token.first for token in tokens)
        return
    try:
        unit.tokens += macros.expand(tokens)
        for name in KERNEL_QUALIFIERS:
            if name in macros.table:
                _expand_in_place(unit, tokens, name, macros)
    except InputError as error:
        raise InputError(f"{unit.where(tokens[0].first)}: {error}") from None


def _expand_in_place(unit: Unit, tokens: list[Token], name: str, macros: Macros) -> None:
    """Expands one macro in the text itself, because the compiler is not given its definition."""
    has_parameters = macros.table[name].parameters is not None
    for position, token in enumerate(tokens):
        if token.text != name:
            continue
        end = closing(tokens, position + 1) if has_parameters and position + 1 < len(tokens) else position
        call = tokens[position : end + 1]
        for part in call:
            unit.pieces[part.first] = ""
        unit.pieces[token.first] = spell(macros.expand(call))


def _add_directive(unit: Unit, step: Step, directive: Directive) -> None:
    position = len(unit.pieces)
    if step.replacement is None:
        unit.pieces.append(directive.text)
    else:
        unit.pieces.append(step.replacement + "\n" * directive.text.count("\n"))
    # A pragma belongs to the code around it and is cut with it, unless it became the macro that guards its file.
    if directive.word not in ("", "pragma") or step.replacement:
        unit.directives.add(position)
    if directive.word == "pragma" and directive.name == "unroll":
        unit.pragma_words[position] = {token.text for token in directive.operands[1:]}
    if step.condition:
        unit.conditions[position] = step.condition
    if directive.word == "define" and (step.is_taken or step.is_undecided):
        unit.macro_words.setdefault(directive.name, set()).update(token.text for token in directive.operands)
        if not step.is_taken:
            unit.undecided_macros.add(directive.name)
