"""A preprocessor that only looks.

It joins a file and its includes into one list of pieces, and finds the tokens that a compiler would see. The pieces
keep their macros and conditions, so the compiler still decides those, and its messages match the user's own text.
"""

import bisect
import contextlib
import gc
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import InputError
from ..core.text import read_text
from . import expression
from .macros import Macro, Macros
from .tokens import LEXEME, Token, closing, spell

MAX_FILE_BYTES = 2 * 2**20
MAX_PIECES = 1_000_000
MAX_INCLUDE_DEPTH = 50

_PROVIDED = re.compile(
    r"(hip/)?hip_(runtime|runtime_api|fp16|bf16|bfloat16|complex|cooperative_groups|vector_types|math_constants)\.h"
    r"|cuda(_runtime|_runtime_api|_fp16|_bf16)?\.h|cuComplex\.h|device_(launch_parameters|functions)\.h"
    r"|(vector_types|math_constants|cooperative_groups|cooperative_groups/reduce)\.h|type_traits|limits|algorithm|utility"
    r"|c(math|stdint|stddef|float|limits|assert|stdio|stdlib|string)"
    r"|(math|stdbool|stdint|stddef|float|limits|assert|stdio|stdlib|string)\.h"
)
"""What the portability headers stand in for."""
_VENDORS = re.compile(r"mma\.h|cuda_(pipeline|pipeline_primitives|fp8)\.h|(cuda|cub|rocwmma)/.+")
"""Device-side headers that a GPU's compiler may find for itself."""
_QUALIFIERS = ("__global__", "__launch_bounds__")
"""An adapter redefines these for a while. They are macros to the compiler too, which #undef would lose for good."""


@dataclass
class Unit:
    pieces: list[str] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    """With macros expanded, and without the branches not taken."""
    skipped: list[Token] = field(default_factory=list)
    """The names in the branches not taken."""
    directives: set[int] = field(default_factory=set)
    """The pieces that must stay even if the code around them is cut."""
    conditions: list[tuple[int, str, bool]] = field(default_factory=list)
    """The piece, the text and the outcome of each that was reached."""
    missing: list[str] = field(default_factory=list)
    vendor_includes: list[str] = field(default_factory=list)
    macros: Macros = field(default_factory=lambda: Macros({}))
    _marks: list[tuple[int, str, int]] = field(default_factory=list)

    def mark(self, label: str, line: int) -> None:
        """Say where the next piece comes from."""
        self.directives.add(len(self.pieces))
        self.pieces.append(f"\n#line {line} {json.dumps(label, ensure_ascii=False)}\n")
        self._marks.append((len(self.pieces), label, line))

    def where(self, piece: int) -> str:
        start, label, line = self._marks[bisect.bisect(self._marks, piece, key=lambda mark: mark[0]) - 1]
        return f"{label}:{line + sum(text.count(chr(10)) for text in self.pieces[start:piece])}"


@dataclass
class _Branch:
    active: bool
    settled: bool
    """No later branch of this #if can be taken."""


def preprocess(path: Path, include_dirs: Sequence[Path], macros: dict[str, str]) -> Unit:
    reader = _Reader(include_dirs, Unit(macros=Macros({"__cplusplus": "201703L", **macros})))
    with _collector_paused():
        reader.read(path, 0)
    return reader.unit


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Tokens are many and form no cycles. Searching them for some would take as long as making them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Reader:
    def __init__(self, include_dirs: Sequence[Path], unit: Unit) -> None:
        self.include_dirs, self.unit, self.macros = include_dirs, unit, unit.macros
        self.given = set(unit.macros.table)
        self.once: set[Path] = set()
        self.pushed: dict[str, list[Macro | None]] = {}
        self.pending: list[Token] = []
        self.room = MAX_PIECES

    def read(self, path: Path, depth: int) -> None:
        unit, branches = self.unit, [_Branch(active=True, settled=True)]
        unit.mark(str(path), 1)
        for number, lexemes in _logical_lines(self.admitted(path)):
            start = len(unit.pieces)
            tokens = [
                Token(text, start + at, start + at, at == 0 or not lexemes[at - 1][1])
                for at, (text, is_token) in enumerate(lexemes)
                if is_token
            ]
            if not tokens or tokens[0].text != "#":
                unit.pieces += [text for text, _ in lexemes]
                (self.pending if branches[-1].active else unit.skipped).extend(tokens)
                continue
            text = "".join(text for text, _ in lexemes)
            try:
                self.flush()
                kept, included = self.directive(tokens[1:], branches, path)
            except InputError as error:
                raise InputError(f"{path}:{number}: {error}") from None
            if tokens[1:] and tokens[1].text != "pragma":
                unit.directives.add(start)
            unit.pieces.append(text if kept is None else kept + "\n" * text.count("\n"))
            if included and included.resolve() not in self.once:
                if depth == MAX_INCLUDE_DEPTH:
                    raise InputError(f"{path}:{number}: includes nest more than {MAX_INCLUDE_DEPTH} deep")
                self.read(included, depth + 1)
                unit.mark(str(path), number + text.count("\n"))
        try:
            self.flush()
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def admitted(self, path: Path) -> str:
        """Counting is far quicker than reading, so a file that is too much is refused before the work begins."""
        text = read_text(path, MAX_FILE_BYTES)
        self.room -= 1 + sum(1 for _ in itertools.islice(LEXEME.finditer(text), self.room))
        if self.room < 0:
            raise InputError(f"{path}: with its includes, it is past the limit of {MAX_PIECES:,} tokens and spaces")
        return text

    def flush(self) -> None:
        expanded = self.macros.expand(self.pending)
        for name in _QUALIFIERS:
            if name in self.macros.table:
                self.spell_out(name)
        self.unit.tokens += expanded
        self.pending = []

    def spell_out(self, name: str) -> None:
        """Expand one macro in the pieces themselves."""
        for at, token in enumerate(self.pending):
            if token.text == name:
                takes_arguments = self.macros.table[name].parameters is not None and at + 1 < len(self.pending)
                call = self.pending[at : (closing(self.pending, at + 1) if takes_arguments else at) + 1]
                for part in call:
                    self.unit.pieces[part.first] = ""
                self.unit.pieces[token.first] = spell(self.macros.expand(call))

    def directive(self, tokens: Sequence[Token], branches: list[_Branch], path: Path) -> tuple[str | None, Path | None]:
        """Returns the text to put in the directive's place, if any, and the file that it includes, if any."""
        word, rest = (tokens[0].text, tokens[1:]) if tokens else ("", ())
        if word in ("if", "ifdef", "ifndef", "elif", "else", "endif"):
            return self.conditional(word, rest, branches, path), None
        if word == "include":
            return "", self.include(rest, path) if branches[-1].active else None
        if not branches[-1].active or not rest:
            return None, None
        if word in ("define", "undef") and rest[0].text in self.given:
            return "", None  # The header's `define` wins, or the launch and the code would disagree.
        if word == "define":
            self.macros.define(rest)
        elif word == "undef":
            self.macros.table.pop(rest[0].text, None)
        elif word == "pragma":
            return self.pragma(rest, path), None
        return "" if rest[0].text in _QUALIFIERS else None, None

    def pragma(self, tokens: Sequence[Token], path: Path) -> str | None:
        word, name = tokens[0].text, tokens[2].text.strip('"') if len(tokens) > 2 else ""
        if word == "once":
            self.once.add(path.resolve())
            return ""
        if word == "push_macro":
            self.pushed.setdefault(name, []).append(self.macros.table.get(name))
        elif word == "pop_macro" and self.pushed.get(name):
            self.macros.table.pop(name, None)
            if macro := self.pushed[name].pop():
                self.macros.table[name] = macro
        return None

    def include(self, tokens: Sequence[Token], path: Path) -> Path | None:
        name, found = self.find(tokens, path)
        if not found and not _PROVIDED.fullmatch(name):
            (self.unit.vendor_includes if _VENDORS.fullmatch(name) else self.unit.missing).append(name)
        return found

    def find(self, tokens: Sequence[Token], path: Path) -> tuple[str, Path | None]:
        written = spell(tokens if tokens and tokens[0].text[0] in '"<' else self.macros.expand(tokens))
        name = written.strip('"<>')
        folders = [path.parent] * written.startswith('"') + ([] if _PROVIDED.fullmatch(name) else [*self.include_dirs])
        try:
            return name, next((folder / name for folder in folders if (folder / name).is_file()), None)
        except OSError:
            return name, None

    def conditional(self, word: str, tokens: Sequence[Token], branches: list[_Branch], path: Path) -> str | None:
        if word.startswith("if"):
            branches.append(_Branch(active=False, settled=not branches[-1].active))
        elif len(branches) == 1:
            raise InputError(f"#{word} without #if")
        if word == "endif":
            branches.pop()
            return None
        branch = branches[-1]
        if branch.settled or word == "else":
            branch.active = not branch.settled
        elif word in ("ifdef", "ifndef"):
            branch.active = (bool(tokens) and self.is_defined(tokens[0].text)) == (word == "ifdef")
        else:
            branch.active = self.holds(tokens, path)
        branch.settled |= branch.active
        if branches[-2].active:
            self.unit.conditions.append((len(self.unit.pieces), spell(tokens), branch.active))
        # The compiler sees no includes, so it cannot answer this for itself.
        return f"#{word} {int(branch.active)}" if any(token.text == "__has_include" for token in tokens) else None

    def is_defined(self, name: str) -> bool:
        return name in self.macros.table or name in ("__has_include", "__global__", "__device__", "__host__")

    def holds(self, tokens: Sequence[Token], path: Path) -> bool:
        plain: list[Token] = []
        at = 0
        while at < len(tokens):
            token, end = tokens[at], at
            if token.text == "defined" or token.text.startswith("__has_"):
                bracketed = at + 1 < len(tokens) and tokens[at + 1].text == "("
                end = closing(tokens, at + 1) if bracketed else at + 1
                inside = tokens[at + 2 : end] if bracketed else tokens[end : end + 1]
                if token.text == "__has_include":
                    name, found = self.find(inside, path)
                    token = Token(str(int(bool(found or _PROVIDED.fullmatch(name)))))
                else:
                    token = Token(str(int(token.text == "defined" and self.is_defined(spell(inside)))))
            plain.append(token)
            at = end + 1
        expanded = spell(self.macros.expand(plain))
        try:
            condition = expression.parse(expanded)
            return bool(condition.substitute(lambda name: expression.constant(name == "true")).evaluate({}))
        except (InputError, ArithmeticError):
            return False  # The compiler has the last word, and a better message.


def _logical_lines(text: str) -> Iterator[tuple[int, list[tuple[str, bool]]]]:
    """Each line's number and lexemes, with whether each is a token. Comments and backslashes may join lines."""
    number, lexemes = 1, []
    for match in LEXEME.finditer(text + "\n"):
        lexemes.append((match[0], match["token"] is not None))
        if match["newline"]:
            yield number, lexemes
            number += sum(text.count("\n") for text, _ in lexemes)
            lexemes = []
    if lexemes:
        yield number, lexemes
