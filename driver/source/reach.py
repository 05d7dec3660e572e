"""Cutting a file down to the code that a kernel reaches, with every line number kept."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from .declarations import Declaration, split
from .preprocess import Unit
from .tokens import Token, spell

_DEVICE_WORDS = frozenset({"__device__", "__global__", "__constant__", "__shared__", "constexpr"})
_BUILT_IN = re.compile(
    r"a?(sin|cos|tan)h?|(exp|log)\w{0,2}|r?sqrt|pow|f?(abs|min|max)|fma|is(nan|inf|finite)|atomic\w+"
)
_KNOWN_NAMESPACES = {"std": "", "cooperative_groups": "", "hipdriver": "", "nvcuda": "wmma", "rocwmma": "fragment"}
"""Each with the name that must be in use for a `using namespace` of it to be kept."""


def reached(
    unit: Unit, declarations: Sequence[Declaration], kernels: Sequence[str], also: Collection[str]
) -> list[Declaration]:
    """The declarations that these kernels need, in order. `also` are names that the header uses."""
    by_name: dict[str, list[tuple[Declaration, set[str]]]] = defaultdict(list)
    for declaration, names in _needs([*filter(_may_be_device_code, declarations)], kernels):
        for name in names or kernels:
            by_name[name].append((declaration, names))

    kept: set[Declaration] = set()
    used: set[str] = set()
    waiting = {*kernels, *also}
    while waiting:
        used |= waiting
        found = {declaration for name in waiting for declaration, names in by_name[name] if names <= used} - kept
        kept |= found
        waiting = {name for declaration in found for name in _references(unit, declaration)} - used

    namespaces = {name for declaration in declarations for name in declaration.scope}
    namespaces |= {name for name, needed in _KNOWN_NAMESPACES.items() if not needed or needed in used}
    for declaration in declarations:
        if (
            declaration.words[:2] == ["using", "namespace"]
            and set(declaration.words[2:]) <= {*namespaces, "::", ";", "wmma"}
        ) or (declaration.words[:1] == ["static_assert"] and declaration.references() <= {*used, "static_assert"}):
            kept.add(declaration)
    return list(_without_dangling(declarations, kept))


def _without_dangling(declarations: Sequence[Declaration], kept: Collection[Declaration]) -> Iterator[Declaration]:
    """Those that are kept, but for each `using space::name` of which all that the file put there was cut."""
    survives: dict[tuple[str, ...], bool] = {}
    for each in declarations:
        is_using = each.words[:1] == ["using"] and "=" not in each.words
        is_kept = each in kept and (not is_using or survives.get(tuple(each.words[-4:-1:2]), True))
        for place in ((*each.scope[-1:], name) for name in each.names if each.scope[-1:] != ("std",)):
            survives[place] = is_kept or survives.get(place, False)
        yield from [each] * is_kept


def _needs(declarations: Sequence[Declaration], kernels: Sequence[str]) -> Iterator[tuple[Declaration, set[str]]]:
    """Each declaration, with names that together make it needed. It may come several times.

    An operator, a specialisation or an overload for a class is of no use until that class is, and would bring in all
    that the class needs.
    """
    groups: dict[str, list[Declaration]] = defaultdict(list)
    for declaration in declarations:
        for name in declaration.names:
            groups[name] += [declaration] * (not declaration.is_kernel or name in kernels)
    types = {name for each in declarations if each.is_type for name in each.names}
    classes = {name for each in declarations if each.is_class for name in each.names}
    for name, group in groups.items():
        if name == "operator":
            yield from ((each, _head(each) & types) for each in group)
            continue
        operands = {each: each.parameter_words & classes for each in _preferred(group)}
        has_general = _BUILT_IN.fullmatch(name) or not all(operands.values())
        for each, own in operands.items():
            wanted = _head(each) & classes if each.is_specialisation else own if has_general else set()
            yield each, {name} if each.is_kernel else {name, *wanted}


def cut(unit: Unit, declarations: Sequence[Declaration], kept: Collection[Declaration]) -> str:
    pieces, kept = list(unit.pieces), set(kept)
    dropped_tokens: set[int] = set()
    ends_before = {id(token): before.last for before, token in itertools.pairwise([Token(""), *unit.tokens])}
    skipped = {token.first for token in unit.skipped}
    for declaration in declarations:
        if declaration not in kept:
            first, last = declaration.tokens[0], declaration.tokens[-1]
            dropped_tokens.update(map(id, declaration.tokens))
            # A macro before it that is empty to us may be an attribute to the compiler, so it goes too.
            gap = range(ends_before[id(first)] + 1, first.first)
            lead = [at for at in gap if at not in skipped and pieces[at].lstrip()[:1] not in ("", "#", "/")]
            for at in (*lead, *range(first.first, last.last + 1)):
                if at not in unit.directives:
                    pieces[at] = "\n" * pieces[at].count("\n")
    for declaration in _idle_elsewhere(unit, declarations, kept):
        for token in declaration.tokens:
            pieces[token.first] = "\n" * token.text.count("\n")
    # One macro call can make code to keep and code to drop. The part to keep is then written out.
    survivors: dict[int, list[Token]] = defaultdict(list)
    for token in unit.tokens:
        if token.hidden and id(token) not in dropped_tokens and pieces[token.first] != unit.pieces[token.first]:
            survivors[token.first].append(token)
    for at, tokens in survivors.items():
        pieces[at] = spell(tokens)
    return "".join(pieces)


def _idle_elsewhere(unit: Unit, declarations: Sequence[Declaration], kept: Iterable[Declaration]) -> list[Declaration]:
    """Whole declarations in the branches not taken, which nothing kept names. The compiler may yet take a branch."""
    directives, starts = sorted(unit.directives), [each.tokens[0].first for each in declarations]
    idle = []
    for _, run in itertools.groupby(unit.skipped, lambda token: bisect.bisect(directives, token.first)):
        tokens = list(run)
        before = bisect.bisect(starts, tokens[0].first)
        is_between = not before or declarations[before - 1].tokens[-1].last < tokens[0].first
        if is_between and sum((token.text == "{") - (token.text == "}") for token in tokens) == 0:
            idle += [each for each in split(tokens) if each.tokens[-1].text in (";", "}") and each.names]
    named = {"operator", *(name for each in kept for name in _references(unit, each))}
    while wanted := {each for each in idle if not named.isdisjoint(each.names)}:
        named.update(*(each.references() for each in wanted))
        idle = [each for each in idle if each not in wanted]
    return idle


def _may_be_device_code(declaration: Declaration) -> bool:
    words = declaration.words
    if words[:1] == ["template"] or words[:2] == ["extern", "template"]:
        return False  # An explicit instantiation: we choose our own.
    if words[:1] == ["using"] and "operator" in words:
        return False  # Operators are found through their operands.
    if declaration.is_type or words[:1] == ["namespace"] or _DEVICE_WORDS.intersection(words):
        return True
    if declaration.parameter_list is None:
        return "const" in words
    # Its __device__ may hide in a macro that is empty on this target.
    return "inline" in words and "operator" not in words


def _preferred(group: Sequence[Declaration]) -> Sequence[Declaration]:
    """A device function outranks a host function of the same name."""
    certain = [entry for entry in group if entry.parameter_list is None or _DEVICE_WORDS.intersection(entry.words)]
    return certain if any(entry.words[0] != "using" for entry in certain) else group


def _head(declaration: Declaration) -> set[str]:
    """The words before its body."""
    return set(itertools.takewhile("{".__ne__, (token.text for token in declaration.tokens)))


def _references(unit: Unit, declaration: Declaration) -> set[str]:
    """Branches not taken count too, in case the compiler takes them."""
    start = bisect.bisect(unit.skipped, declaration.tokens[0].first, key=lambda token: token.first)
    end = bisect.bisect(unit.skipped, declaration.tokens[-1].last, key=lambda token: token.first)
    return declaration.references() | {token.text for token in unit.skipped[start:end]}
