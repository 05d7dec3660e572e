"""Following a file's conditions and includes, to lay out all its text in the order in which a compiler reads it.

The host compiler's preprocessor decides every condition. The text keeps its conditions and macros, so the compiler that
builds the kernel decides them again, and its messages quote the user's own lines.

Some conditions cannot be settled beforehand: those on a `define` that varies with the problem, and those on what only
a vendor's compiler knows. Such a condition is called undecided here. The includes of all its branches are laid out,
so that the text is complete whichever branch the compiler takes.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..core.errors import InputError
from ..core.target import Target
from . import compiler
from .conditions import HAS_INCLUDE, answer_has_include, names_in_condition, only_the_compiler_knows
from .files import BRANCH_WORDS, MAX_PIECES, OPENING_WORDS, Directive, Passage, read_source, too_many_tokens
from .includes import Include, find_include
from .macros import Macros
from .tokens import Token, spell

MAX_INCLUDE_DEPTH = 50
MAX_PREPROCESSOR_RUNS = 200
"""One run finds the includes that are reached, and their conditions need the next. Real files need a few."""

KERNEL_QUALIFIERS = ("__global__", "__launch_bounds__")
"""An adapter redefines these for a while. They are macros to the compiler too, which `#undef` would lose for good."""

_ONLY_FOR_DEVICE_CODE = re.compile(r"__(CUDA_ARCH(?!_LIST)|HIP_DEVICE_COMPILE|\w+CC_RTC|gfx|GFX|AMDGCN__|AMDGPU__)")

_Place: TypeAlias = tuple[int, ...]
"""One occurrence of a directive: the line of each `#include` on the way to its file, and then its own line."""


class Setting(NamedTuple):
    """All that decides how a file is read, apart from the text of the files."""

    target: Target
    include_dirs: tuple[Path, ...]
    macros: tuple[tuple[str, str], ...] = ()
    """Those from the header's `define` lines, and our stand-ins. They replace the file's own."""
    varying: frozenset[str] = frozenset()
    """The macros among them whose values depend on the problem."""
    for_comparison: bool = False
    """The target is a GPU whose code is only compared with the emulator's, so all else stays as on the host."""
    for_host: bool = False
    """The file is read as a vendor's compiler reads it for its host code."""

    @property
    def on_gpu(self) -> bool:
        return self.target.is_gpu and not (self.for_comparison or self.for_host)

    def all_macros(self) -> dict[str, str]:
        of_target = self.target.macros()
        if self.for_host:
            of_target = {name: value for name, value in of_target.items() if not _ONLY_FOR_DEVICE_CODE.match(name)}
        return {**of_target, **dict(self.macros)}


class Condition(NamedTuple):
    text: str
    is_taken: bool
    names: frozenset[str]


class Step(NamedTuple):
    """A part of a file, and what becomes of it."""

    part: Passage | Directive
    path: Path
    is_taken: bool
    is_undecided: bool
    replacement: str | None = None
    """For a directive, the text that the compiler gets in its place."""
    condition: Condition | None = None
    """For a directive that opens a branch, if the code around it is taken."""


class Inserted(NamedTuple):
    """Whole lines of our own directives."""

    text: str
    origin: tuple[Path, int] | None = None
    """For a `#line` directive, the file and line of the text that follows."""


class Outline(NamedTuple):
    steps: tuple[Step | Inserted, ...]
    macros: tuple[tuple[str, str], ...]
    """The macros that are defined before the first step."""
    missing_includes: tuple[str, ...]
    vendor_includes: tuple[str, ...]

    def names_in_conditions(self) -> set[str]:
        conditions = [step.condition for step in self.steps if isinstance(step, Step) and step.condition]
        return {name for condition in conditions for name in condition.names}


def read_outline(path: Path, setting: Setting) -> Outline:
    """Lays out a file with its includes. A file that has no conditions needs no compiler."""
    answers: dict[_Place, str | None] = {}
    for _ in range(MAX_PREPROCESSOR_RUNS):
        walk = _Walk(setting, answers)
        walk.visit(path, (), _Branch(is_taken=True))
        if not walk.questions:
            return walk.outline()
        folders = (path.parent, *setting.include_dirs)
        reached = compiler.reached_markers(
            walk.script, setting.target, setting.all_macros(), folders, as_host=not setting.on_gpu
        )
        new_answers = {place: reached.get(number) for number, place in enumerate(walk.questions)}
        if new_answers.items() <= answers.items():
            return walk.outline()
        answers = new_answers
    raise InputError(f"{path}: more than {MAX_PREPROCESSOR_RUNS} includes each decide whether the next one is read")


@dataclass(frozen=True)
class _Branch:
    is_taken: bool
    is_undecided: bool = False
    """The compiler that builds the kernel may decide otherwise."""
    is_unanswered: bool = False
    """The preprocessor has not been asked yet. Until it has, the branch counts as not taken."""
    depends_on: frozenset[_Place] = frozenset()
    """The undecided branches that the compiler must take to get here."""

    @property
    def is_possible(self) -> bool:
        return self.is_taken or self.is_undecided


@dataclass
class _Group:
    """An `#if` with its `#elif` and `#else` branches."""

    line: int
    outer: _Branch
    current: _Branch
    has_undecided: bool = False
    """One of the conditions so far is undecided."""
    is_settled: bool = False
    """One of the conditions so far certainly holds, so that no later branch can be taken."""

    def leaves_undecided(self, is_taken: bool) -> bool:
        """Returns whether the branch that begins now is undecided, given the preprocessor's answer about it."""
        if self.is_settled or not self.outer.is_possible:
            return False
        if self.has_undecided:
            return True
        # The preprocessor evaluates nothing inside a branch that it skips, so there any branch may be the one.
        return self.outer.is_undecided and (is_taken or not self.outer.is_taken)


@dataclass
class _File:
    """One inclusion of a file, while it is being walked."""

    path: Path
    place: _Place
    outer: _Branch
    include_guard: Directive | None
    groups: list[_Group]

    @property
    def branch(self) -> _Branch:
        return self.groups[-1].current if self.groups else self.outer


class _Walk:
    """One pass over a file and its includes, with the preprocessor's answers so far. It writes the next script."""

    def __init__(self, setting: Setting, answers: Mapping[_Place, str | None]) -> None:
        self.setting = setting
        self.answers = answers
        self.script: list[str] = []
        self.questions: list[_Place] = []
        self.steps: list[Step | Inserted] = []
        self.missing_includes: list[str] = []
        self.vendor_includes: list[str] = []
        self.given_macros = {"__cplusplus": "201703L", **setting.all_macros()}
        self.macros = Macros(self.given_macros)
        self.undecided_macros = set(setting.varying)
        self.open_files: list[Path] = []
        self.size = 0
        self.unanswered_count = 0
        self.defers_recursion = False
        self.earlier_inclusions: dict[Path, list[frozenset[_Place]]] = defaultdict(list)
        """For each file that a compiler reads only once, the undecided branches that each inclusion depends on."""
        self.read_once: set[Path] = set()
        """The files whose `#pragma once` was in a branch that is taken."""
        self.once_macros: dict[Path, str] = {}
        """For a `#pragma once` in an undecided branch, the macro that tells the compiler that it has read the file."""

    def outline(self) -> Outline:
        missing = tuple(dict.fromkeys(self.missing_includes))
        return Outline(tuple(self.steps), tuple(self.given_macros.items()), missing, tuple(self.vendor_includes))

    def visit(self, path: Path, place: _Place, outer: _Branch) -> None:
        source = read_source(path)
        self.size += source.size
        if self.size > MAX_PIECES:
            raise too_many_tokens(path)
        file = _File(path, place, outer, source.include_guard, groups=[])
        self.open_files.append(path.resolve())
        if source.include_guard:
            self.earlier_inclusions[path.resolve()].append(outer.depends_on)
        self._mark_line(path, 1, lead="\n")
        for part in source.parts:
            if isinstance(part, Passage):
                self._add(file, part)
            elif part.word == "include":
                self._include(file, part)
            else:
                try:
                    self._directive(file, part)
                except InputError as error:
                    raise InputError(f"{path}:{part.line}: {error}") from None
        if file.groups:
            raise InputError(f"{path}:{file.groups[-1].line}: #if without #endif")
        self.open_files.pop()

    def _add(
        self, file: _File, part: Passage | Directive, replacement: str | None = None, condition: Condition | None = None
    ) -> None:
        branch = file.branch
        self.steps.append(Step(part, file.path, branch.is_taken, branch.is_undecided, replacement, condition))

    def _mark_line(self, path: Path, line: int, lead: str = "") -> None:
        self.steps.append(Inserted(f"{lead}{line_directive(path, line)}\n", (path, line)))

    # The script

    def _write(self, file: _File, directive: Directive, text: str | None = None) -> None:
        """Adds a directive to the script, unless its whole file is laid out only in case the compiler takes it."""
        if file.outer.is_taken:
            self.script += [line_directive(file.path, directive.line), text or directive.text]

    def _ask(self, file: _File, directive: Directive, text: str = "") -> tuple[bool, str | None]:
        """Adds a marker to the script. Returns whether it has an answer, and that answer: None if it is not reached."""
        if not file.outer.is_taken:
            return True, None
        place = (*file.place, directive.line)
        self.script.append(compiler.marker(len(self.questions), text))
        self.questions.append(place)
        if place not in self.answers:
            self.unanswered_count += 1
        return place in self.answers, self.answers.get(place)

    # Directives

    def _directive(self, file: _File, directive: Directive) -> None:
        if directive.word in OPENING_WORDS:
            file.groups.append(_Group(directive.line, outer=file.branch, current=file.branch))
        elif directive.word in (*BRANCH_WORDS, "endif") and not file.groups:
            raise InputError(f"#{directive.word} without #if")

        if directive.word in BRANCH_WORDS:
            self._begin_branch(file, directive)
        elif directive.word == "endif":
            self._end_group(file, directive)
        elif directive.word in ("define", "undef") and directive.operands:
            self._define(file, directive)
        elif directive.word == "pragma" and directive.name == "once" and file.branch.is_possible:
            self._pragma_once(file, directive)
        elif directive.word == "pragma" and directive.name in ("push_macro", "pop_macro"):
            self._write(file, directive)
            self._change_macros(file, directive)
            self._add(file, directive)
        else:
            self._add(file, directive)

    def _begin_branch(self, file: _File, directive: Directive) -> None:
        group = file.groups[-1]
        tokens = self._answer_has_include(file, directive, on_gpu=self.setting.on_gpu)
        rewritten = f"#{directive.word} {spell(tokens)}" if tokens != directive.operands else None
        self._write(file, directive, rewritten)
        is_answered, answer = self._ask(file, directive)
        is_taken = answer is not None

        names: frozenset[str] = frozenset()
        if (group.outer.is_possible or group.outer.is_unanswered) and not group.is_settled:
            names = names_in_condition(directive.word, tokens, self.macros)
            asks_for_vendor_header = tokens != self._answer_has_include(file, directive, on_gpu=False)
            if asks_for_vendor_header or any(self._is_undecided(name, file, directive) for name in names):
                group.has_undecided = True

        is_undecided = is_answered and group.leaves_undecided(is_taken)
        depends_on = group.outer.depends_on
        if is_undecided and directive is not file.include_guard:
            depends_on |= {(*file.place, directive.line)}
        group.current = _Branch(is_taken, is_undecided, not is_answered, depends_on)
        if is_taken and not group.has_undecided:
            group.is_settled = True

        # The compiler that builds the kernel has no folders to search, so it gets the outcome of such a condition.
        replacement = rewritten
        searches_folders = directive.word in ("if", "elif") and (rewritten or HAS_INCLUDE in names)
        has_sure_outcome = not is_undecided or (group.outer.is_taken and not group.has_undecided)
        if searches_folders and has_sure_outcome:
            replacement = f"#{directive.word} {int(is_taken)}"
        condition = Condition(spell(directive.operands), is_taken, names) if group.outer.is_taken else None
        self._add(file, directive, replacement, condition)
        self._restore_line(file, group, directive)

    def _end_group(self, file: _File, directive: Directive) -> None:
        group = file.groups.pop()
        self._write(file, directive)
        self._add(file, directive)
        self._restore_line(file, group, directive)

    def _restore_line(self, file: _File, group: _Group, directive: Directive) -> None:
        """A compiler that skips an undecided branch counts the lines included there, but ignores their `#line`."""
        if group.has_undecided or group.outer.is_undecided:
            self._mark_line(file.path, directive.next_line)

    def _is_undecided(self, name: str, file: _File, directive: Directive) -> bool:
        if name in self.undecided_macros:
            return True
        is_users_own = directive is file.include_guard or (name in self.macros.table and name not in self.given_macros)
        return not is_users_own and only_the_compiler_knows(name, on_gpu=self.setting.on_gpu)

    def _answer_has_include(self, file: _File, directive: Directive, *, on_gpu: bool) -> list[Token]:
        return answer_has_include(directive.operands, lambda written: self._find(file, written), on_gpu=on_gpu)

    def _define(self, file: _File, directive: Directive) -> None:
        # The header's `define` wins over the file's, or the launch and the code would disagree.
        is_withheld = directive.name in self.given_macros or directive.name in KERNEL_QUALIFIERS
        if not is_withheld:
            self._write(file, directive)
            self._change_macros(file, directive)
        self._add(file, directive, "" if is_withheld and file.branch.is_possible else None)

    def _change_macros(self, file: _File, directive: Directive) -> None:
        if file.branch.is_taken or file.branch.is_unanswered:
            self.macros.apply(directive)
        if file.branch.is_undecided:
            self.undecided_macros.add(Macros.name_changed_by(directive))

    def _pragma_once(self, file: _File, directive: Directive) -> None:
        path = file.path.resolve()
        self.earlier_inclusions[path].append(file.branch.depends_on)
        if file.branch.is_taken:
            self.read_once.add(path)
        if file.branch.is_undecided:
            name = self.once_macros.setdefault(path, f"HIPDRIVER_ONCE_{len(self.once_macros)}")
            self._add(file, directive, f"#define {name}")
        else:
            self._add(file, directive, "")

    # Includes

    def _find(self, file: _File, written: str) -> Include:
        return find_include(written, file.path, self.setting.include_dirs)

    def _include(self, file: _File, directive: Directive) -> None:
        self._add(file, directive, "")
        written = self._included_name(file, directive)
        if written is None or not file.branch.is_possible:
            return
        include = self._find(file, written)
        if include.path:
            self._enter(file, directive, include.path)
        elif include.is_vendors and file.branch.is_taken:
            self.vendor_includes.append(include.name)
        elif include.is_vendors and self.setting.on_gpu:
            self.steps.append(Inserted(include_if_present(include.name)))
            self._mark_line(file.path, directive.next_line)
        elif not include.is_portable and not include.is_vendors:
            self.missing_includes.append(include.name)

    def _included_name(self, file: _File, directive: Directive) -> str | None:
        """Returns the header's name in its quotes or brackets, or None until the preprocessor has expanded it."""
        if directive.name.startswith(('"', "<")):
            return spell(directive.operands)
        try:
            guess = spell(self.macros.expand(directive.operands))  # This also refuses a runaway macro.
        except InputError as error:
            raise InputError(f"{file.path}:{directive.line}: {error}") from None
        _, answer = self._ask(file, directive, spell(directive.operands))
        return answer if file.branch.is_taken else guess

    def _enter(self, file: _File, directive: Directive, path: Path) -> None:
        resolved = path.resolve()
        branch = file.branch
        if resolved in self.read_once:
            branch = replace(branch, is_taken=False, is_undecided=True)
        times_open = self.open_files.count(resolved)
        if not branch.is_taken:
            # The preprocessor does not come this way, so it cannot say that a file is empty the second time.
            was_read = any(earlier <= branch.depends_on for earlier in self.earlier_inclusions[resolved])
            if was_read or times_open > 0:
                return
        # A file that includes itself in two places would double with each run. Following one at a time finds the end.
        is_recursion = times_open > 1
        if is_recursion and self.defers_recursion:
            return
        if len(file.place) == MAX_INCLUDE_DEPTH:
            raise InputError(f"{file.path}:{directive.line}: includes nest more than {MAX_INCLUDE_DEPTH} deep")

        unanswered_before = self.unanswered_count
        once_macro = self.once_macros.get(resolved)
        if once_macro:
            self.steps.append(Inserted(f"#ifndef {once_macro}\n"))
        self.visit(path, (*file.place, directive.line), branch)
        if once_macro:
            self.steps.append(Inserted("\n#endif\n"))
        if is_recursion and self.unanswered_count > unanswered_before:
            self.defers_recursion = True
        self._mark_line(file.path, directive.next_line, lead="\n")


def include_if_present(name: str) -> str:
    """Returns directives that include a vendor's header where the compiler has it."""
    return f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n"


def line_directive(path: Path, line: int) -> str:
    return f"#line {line} {json.dumps(str(path), ensure_ascii=False)}"
