"""The header lines that most likely say what a signature's unbound parameters mean. Nothing is ever run on them."""

import difflib
from collections.abc import Collection, Mapping, Sequence

from ..core import forms, per_axis, scalars
from ..core.buffer import Role
from ..core.operator import Operator
from .names import Names, normalised
from .signature import INTEGER_RANGES, TENSOR, Parameter

_NO_GUESS = "..."
_DESTINATIONS = ("dst", "dest", "destination", "result", "res")
"""Names that are only given to what the code writes. `out` may also be the forward pass's, in a backward one."""
_RESULTS = (*_DESTINATIONS, "out", "output")
_GRADIENT_PREFIXES = ("d", "grad")

# How far a name is from a candidate.
_SAME, _SAME_STEM, _ANY_RESULT, _SIMILAR, _OTHER_ROLE = range(5)


def likely_lines(
    unbound: Sequence[Parameter],
    parameters: Sequence[Parameter],
    taken: Collection[str],
    names: Names,
    operator: type[Operator],
) -> str:
    """Returns a `bind` line, and a `requires` if one number stands for several axes. `taken` is what is bound."""
    pointers = [each for each in unbound if each.is_pointer]
    has_const = any(_is_const(each) for each in parameters if each.is_pointer)
    guesses = _buffers(pointers, taken, operator, has_const=has_const) if pointers else {}
    guesses |= _scalars([each for each in unbound if not each.is_pointer], taken, names, operator)

    has_depth = names.has_depth or not {*taken, *guesses.values()}.isdisjoint(per_axis.depths(names.scalars))
    ties = []
    for parameter in unbound:
        stem = guesses.get(parameter)
        if stem in per_axis.stems(names.scalars) and not (parameter.is_list or parameter.is_pointer):
            guesses[parameter] = f"{stem}_h"
            ties += per_axis.ties(stem, names.scalars, has_depth=has_depth)
    line = "bind: " + ", ".join(f"{parameter.name} = {guesses.get(parameter, _NO_GUESS)}" for parameter in unbound)
    return f"{line}; requires: {' and '.join(ties)}" if ties else line


def suggests_a_scalar(name: str, names: Names, operator: type[Operator]) -> bool:
    """Returns whether a parameter of no declared type is more likely a number than a tensor."""

    def is_like_any(candidates: Collection[str]) -> bool:
        return any(_distance(name, each, operator.synonyms, exactly=True) is not None for each in candidates)

    return is_like_any([*names.scalars, *per_axis.stems(names.scalars)]) and not is_like_any(names.operator_buffers)


def _buffers(
    pointers: Sequence[Parameter], taken: Collection[str], operator: type[Operator], *, has_const: bool
) -> dict[Parameter, str]:
    """Returns the guesses for the form of the operator that the names suit best."""
    problems = forms.one_of_each(operator)
    in_some_form = {buffer.name for problem in problems for buffer in problem.buffers()}
    bound = in_some_form.intersection(taken)
    choices = []
    for problem in problems:
        roles = {buffer.name: buffer.role for buffer in problem.buffers()}
        free = [
            name for name in operator.buffer_types if name not in taken and (name in roles or name not in in_some_form)
        ]
        distances = {
            (parameter, name): _buffer_distance(parameter, name, roles.get(name), operator, has_const=has_const)
            for parameter in pointers
            for name in free
        }
        guesses = _nearest_pairs(distances)
        needed = [name for name in free if name in roles and name not in problem.optional_tensors]
        missing = {name: roles[name] for name in needed if name not in guesses.values() and name != "geometry"}
        mismatches = len(pointers) - len(guesses) + len(missing) + len(bound - roles.keys())
        left = [each for each in pointers if each not in guesses]
        choices.append((mismatches, guesses | _buffers_by_elimination(left, missing)))
    return min(choices, key=lambda choice: choice[0])[1]


def _buffer_distance(
    parameter: Parameter, name: str, role: Role | None, operator: type[Operator], *, has_const: bool
) -> int | None:
    """Returns None if the parameter cannot mean the buffer. Only where some pointer is const do the others count."""
    if _is_const(parameter) and role is Role.OUTPUT:
        return None
    word = normalised(parameter.name)
    distance = _distance(parameter.name, name, operator.synonyms)
    for prefix in _GRADIENT_PREFIXES:
        is_gradient = name.startswith("d") and name[1:] in operator.buffer_types and word.startswith(prefix)
        if is_gradient and _distance(word.removeprefix(prefix), name[1:], operator.synonyms) == _SAME:
            distance = _SAME
    if role is Role.OUTPUT and word in _RESULTS and distance not in (_SAME, _SAME_STEM):
        distance = _ANY_RESULT
    is_written = parameter.base != TENSOR and has_const and not _is_const(parameter)
    if (
        distance is not None
        and role is Role.INPUT
        and not _is_const(parameter)
        and (is_written or word in _DESTINATIONS)
    ):
        return distance + _OTHER_ROLE
    return distance


def _buffers_by_elimination(pointers: Sequence[Parameter], missing: Mapping[str, Role]) -> dict[Parameter, str]:
    """Pairs the one pointer that is left with the one buffer, among all or among those of one role."""
    groups = [
        ([each for each in pointers if _is_const(each)], [name for name in missing if missing[name] is Role.INPUT]),
        (
            [each for each in pointers if not _is_const(each)],
            [name for name in missing if missing[name] is Role.OUTPUT],
        ),
    ]
    if not any(map(_is_const, pointers)):
        groups = [(list(pointers), list(missing))]
    return {left[0]: names[0] for left, names in groups if len(left) == len(names) == 1}


def _is_const(parameter: Parameter) -> bool:
    """Returns whether what it points to is const. A const tensor can still be written."""
    return parameter.base != TENSOR and "const" in parameter.declared.partition("*")[0].split()


def _scalars(
    numbers: Sequence[Parameter], taken: Collection[str], names: Names, operator: type[Operator]
) -> dict[Parameter, str]:
    """Returns a scalar for each parameter that suggests one, or a stem for one that names no axis."""
    depths = per_axis.depths(names.scalars)
    stems = [stem for stem in per_axis.stems(names.scalars) if f"{stem}_h" not in taken and f"{stem}_w" not in taken]
    distances: dict[tuple[Parameter, str], int | None] = {}
    for parameter in numbers:
        word = normalised(parameter.name)
        distances |= {(parameter, stem): _distance(word, stem, operator.synonyms, exactly=True) for stem in stems}
        for name in (name for name in names.scalars if name not in taken):
            stem, _, axis = name.rpartition("_")
            if stem in stems and word.endswith(axis) and _distance(word[:-1], stem, operator.synonyms) == _SAME:
                distances[parameter, name] = _SAME
            else:
                distances[parameter, name] = _distance(parameter.name, name, operator.synonyms, exactly=name in depths)
    guesses = _nearest_pairs(distances)

    left = [each for each in numbers if each not in guesses and each.base in INTEGER_RANGES]
    known = {*taken, *guesses.values()}
    sizes = [name for name in scalars.required(operator) if name not in known and name != operator.optional_size]
    sizes = [name for name in sizes if name.rpartition("_")[0] not in set(stems).intersection(guesses.values())]
    return guesses | dict(zip(left, sizes, strict=True)) if len(sizes) == len(left) else guesses


def _distance(name: str, candidate: str, synonyms: Mapping[str, str], *, exactly: bool = False) -> int | None:
    """Returns how far a parameter's name is from a candidate, or None. With `exactly`, a similar one does not count."""
    word = normalised(name)
    spellings = {normalised(candidate), *synonyms.get(candidate, "").split()}
    if word in spellings:
        return _SAME
    if not spellings.isdisjoint((word.removeprefix("d"), word.removesuffix("ptr"), word.removeprefix("num"))):
        return _SAME_STEM
    return _SIMILAR if not exactly and difflib.get_close_matches(name.lower(), [candidate]) else None


def _nearest_pairs(distances: Mapping[tuple[Parameter, str], int | None]) -> dict[Parameter, str]:
    """Pairs parameters with candidates, the nearest first, and each at most once."""

    def rank(pair: tuple[Parameter, str]) -> tuple[int, float]:
        distance = distances[pair] or 0
        likeness = difflib.SequenceMatcher(None, pair[1], pair[0].name.lower()).ratio()
        return distance, -likeness if distance == _SIMILAR else 0

    pairs: dict[Parameter, str] = {}
    for parameter, name in sorted((pair for pair in distances if distances[pair] is not None), key=rank):
        if parameter not in pairs and name not in pairs.values():
            pairs[parameter] = name
    return pairs
