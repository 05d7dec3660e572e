"""Finding the declarations that a kernel reaches."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from .declarations import Declaration, split
from .tokens import Token
from .unit import Unit

_DEVICE_WORDS = frozenset({"__device__", "__global__", "__constant__", "__shared__", "constexpr"})
_BUILT_IN_FUNCTION = re.compile(
    r"a?(sin|cos|tan)h?|(exp|log)\w{0,2}|r?sqrt|pow|f?(abs|min|max)|fma|is(nan|inf|finite)|atomic\w+"
)
_PORTABLE_NAMESPACES = frozenset({"std", "cooperative_groups", "hipdriver"})
_VENDOR_NAMESPACES = {"nvcuda": "wmma", "rocwmma": "fragment"}
"""A `using namespace` of one of these is kept only if the kernel uses the name beside it."""


class Reach(NamedTuple):
    kept: list[Declaration]
    """The declarations that the kernels need, in the order of the file."""
    unneeded_skipped: list[Declaration]
    """Whole declarations in the branches not taken, which the kernels would not need even if those were taken."""

    def words(self) -> list[str]:
        return [token.text for declaration in self.kept for token in declaration.tokens]


class _SkippedCode(NamedTuple):
    """The code of the branches not taken, where it stands between declarations and not inside one."""

    declarations: list[Declaration]
    unsplit_names: set[str]
    """The words of undecided code whose braces do not pair up. Such code cannot be split, so all of it stays."""


def find_reach(unit: Unit, declarations: Sequence[Declaration], kernels: Sequence[str], also: Collection[str]) -> Reach:
    """Finds what the named kernels need. `also` are further names to keep, such as types that the header names."""
    skipped = _skipped_code(unit, declarations)
    roots = {*kernels, *also}
    while True:
        kept = _needed_declarations(unit, declarations, kernels, roots)
        unneeded, undecided_names = _follow_skipped_code(unit, kept, skipped)
        if undecided_names <= roots:
            return Reach(kept, unneeded)
        roots |= undecided_names


def _follow_skipped_code(
    unit: Unit, kept: Sequence[Declaration], skipped: _SkippedCode
) -> tuple[list[Declaration], set[str]]:
    """Returns the skipped declarations that the kept code does not lead to, and the names that undecided code needs.

    The compiler may take an undecided branch, so what that branch refers to must be kept as well.
    """
    undecided_names = set(skipped.unsplit_names)
    if unit.undecided or unit.undecided_macros:
        for declaration in kept:
            pieces = range(declaration.tokens[0].first, declaration.tokens[-1].last + 1)
            undecided_names.update(unit.pieces[piece] for piece in pieces if piece in unit.undecided)
            undecided_names |= unit.undecided_macros & unit.through_macros(unit.pieces[piece] for piece in pieces)

    named = {"operator", *(name for declaration in kept for name in _references(unit, declaration))}
    unneeded = skipped.declarations
    while True:
        undecided_names = unit.through_macros(undecided_names)
        named |= undecided_names
        wanted = {declaration for declaration in unneeded if not named.isdisjoint(declaration.names)}
        if not wanted:
            return unneeded, undecided_names
        for declaration in wanted:
            named |= declaration.references
            if declaration.tokens[0].first in unit.undecided and not _is_host_operator(declaration):
                undecided_names |= declaration.references
        unneeded = [declaration for declaration in unneeded if declaration not in wanted]


def _needed_declarations(
    unit: Unit, declarations: Sequence[Declaration], kernels: Sequence[str], roots: Collection[str]
) -> list[Declaration]:
    device_code = [declaration for declaration in declarations if _may_be_device_code(declaration)]
    waiting_for: dict[str, list[tuple[Declaration, set[str]]]] = defaultdict(list)
    for declaration, triggers in _triggers(device_code, kernels):
        for name in triggers or kernels:
            waiting_for[name].append((declaration, triggers))

    kept: set[Declaration] = set()
    used: set[str] = set()
    new_names = set(roots)
    while new_names:
        used |= new_names
        found = {each for name in new_names for each, triggers in waiting_for[name] if triggers <= used} - kept
        kept |= found
        new_names = {name for declaration in found for name in _references(unit, declaration)} - used

    kept.update(_nameless_to_keep(declarations, used))
    return _without_dangling_usings(declarations, kept)


def _nameless_to_keep(declarations: Sequence[Declaration], used: set[str]) -> Iterator[Declaration]:
    """Yields each `using namespace` of a namespace that will exist, and each `static_assert` about kept code alone."""
    namespaces = {name for declaration in declarations for name in declaration.scope} | _PORTABLE_NAMESPACES
    namespaces |= {namespace for namespace, sign in _VENDOR_NAMESPACES.items() if sign in used}
    for declaration in declarations:
        if declaration.starts_with("using", "namespace"):
            if set(declaration.words[2:]) <= {*namespaces, "wmma", "::", ";"}:
                yield declaration
        elif declaration.starts_with("static_assert") and declaration.references <= {*used, "static_assert"}:
            yield declaration


def _without_dangling_usings(declarations: Sequence[Declaration], kept: Collection[Declaration]) -> list[Declaration]:
    """Returns the kept declarations in order, without any `using space::name;` whose every target was cut."""
    result = []
    has_kept_declaration: dict[tuple[str, ...], bool] = {}  # By the innermost namespace, if any, and the name.
    for declaration in declarations:
        is_kept = declaration in kept
        words = declaration.words
        if is_kept and declaration.starts_with("using") and "=" not in words and len(words) >= 4:
            namespace, _, name, _ = words[-4:]
            is_kept = has_kept_declaration.get((namespace, name), True)
        if is_kept:
            result.append(declaration)
        innermost = declaration.scope[-1:]
        if innermost != ("std",):  # The portability headers declare names there too.
            for name in declaration.names:
                key = (*innermost, name)
                has_kept_declaration[key] = is_kept or has_kept_declaration.get(key, False)
    return result


def _triggers(declarations: Sequence[Declaration], kernels: Sequence[str]) -> Iterator[tuple[Declaration, set[str]]]:
    """Yields each declaration with a set of names: once all of them are used, it is needed. It may come several times.

    An operator, a specialisation or an overload for a class waits for that class too. It is of no use without the
    class, and would bring in all that the class needs.
    """
    by_name: dict[str, list[Declaration]] = defaultdict(list)
    for declaration in declarations:
        for name in declaration.names:
            if not declaration.is_kernel or name in kernels:
                by_name[name].append(declaration)
    types = {name for declaration in declarations if declaration.is_type for name in declaration.names}
    classes = {name for declaration in declarations if declaration.is_class for name in declaration.names}

    for declaration in by_name.pop("operator", []):
        yield declaration, declaration.words_before_body() & types
    for name, overloads in by_name.items():
        classes_taken = {each: each.words_in_required_parameters() & classes for each in _device_overloads(overloads)}
        has_general_form = bool(_BUILT_IN_FUNCTION.fullmatch(name)) or not all(classes_taken.values())
        for declaration, parameter_classes in classes_taken.items():
            if declaration.is_kernel:
                yield declaration, {name}
            elif declaration.is_specialisation:
                yield declaration, {name} | (declaration.words_before_body() & classes)
            elif has_general_form:
                yield declaration, {name} | parameter_classes
            else:
                yield declaration, {name}


def _may_be_device_code(declaration: Declaration) -> bool:
    words = declaration.words
    if declaration.starts_with("template") or declaration.starts_with("extern", "template"):
        return False  # An explicit instantiation: we choose our own.
    if declaration.starts_with("using") and "operator" in words:
        return False  # Operators are found through their operands.
    if declaration.is_type or declaration.starts_with("namespace") or _DEVICE_WORDS.intersection(words):
        return True
    if not declaration.is_function:
        return "const" in words
    # An inline function's `__device__` may be inside a macro that is empty on this target.
    return "inline" in words and "operator" not in words


def _is_host_operator(declaration: Declaration) -> bool:
    return "operator" in declaration.names and not _DEVICE_WORDS.intersection(declaration.words)


def _device_overloads(overloads: Sequence[Declaration]) -> Sequence[Declaration]:
    """Returns the declarations of one name, without the host functions if there is one for the device."""
    for_device = [each for each in overloads if not each.is_function or _DEVICE_WORDS.intersection(each.words)]
    if all(each.starts_with("using") for each in for_device):
        return overloads
    return for_device


def _references(unit: Unit, declaration: Declaration) -> set[str]:
    """Returns the names in a declaration, with those in its pragmas and in its branches that are not taken."""
    start = bisect.bisect(unit.skipped, declaration.tokens[0].first, key=lambda token: token.first)
    end = bisect.bisect(unit.skipped, declaration.tokens[-1].last, key=lambda token: token.first)
    in_pragmas = (word for piece, words in unit.pragma_words.items() if declaration.covers(piece) for word in words)
    return {
        *declaration.references,
        *(token.text for token in unit.skipped[start:end]),
        *unit.through_macros(in_pragmas),
    }


def _skipped_code(unit: Unit, declarations: Sequence[Declaration]) -> _SkippedCode:
    starts = [declaration.tokens[0].first for declaration in declarations]
    certain = [token for token in unit.skipped if token.first not in unit.undecided]
    undecided = [token for token in unit.skipped if token.first in unit.undecided]
    # A directive may stand inside a function. Cutting from such a fragment does no harm in a branch that is never
    # compiled, but an undecided branch must be split as a whole.
    runs = [*_runs(certain, sorted(unit.directives)), *_runs(undecided, [token.first for token in unit.tokens])]

    code = _SkippedCode([], set())
    for run in runs:
        before = bisect.bisect(starts, run[0].first)
        if before > 0 and declarations[before - 1].covers(run[0].first):
            continue
        texts = [token.text for token in run]
        if texts.count("{") == texts.count("}"):
            whole = [each for each in split(run) if each.tokens[-1].text in (";", "}") and each.names]
            code.declarations.extend(whole)
        elif run[0].first in unit.undecided:
            code.unsplit_names.update(texts)
    return code


def _runs(tokens: Sequence[Token], boundaries: Sequence[int]) -> list[list[Token]]:
    """Returns the tokens in runs, with a new run after each of the pieces in `boundaries`, which is sorted."""
    runs = itertools.groupby(tokens, lambda token: bisect.bisect(boundaries, token.first))
    return [list(run) for _, run in runs]
