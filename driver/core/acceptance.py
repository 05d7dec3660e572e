"""Finding a problem that a subject takes, when all that it says of the others is no.

What code refuses is nearly always a size that is not a multiple of something, not one of a few, or too large.
"""

from collections.abc import Callable, Collection, Iterator, Mapping

from .operator import Operator

_MULTIPLES = (*(2**power for power in range(1, 13)), 3, 5, 48, 80, 96, 160, 192, 384, 768, 1280, 1536, 5120)
_MOST_ELEMENTS = 2**24
_MOST_GROWTH = 64
"""A problem is no stand-in for another if it is past both of these."""


def nearest_accepted(
    problem: Operator,
    accepts: Callable[[Operator], bool],
    free: Collection[str],
    keep: str = "",
    known: Operator | None = None,
) -> Operator | None:
    """Returns an accepted problem with as few sizes changed as could be found, or None.

    Only the `free` sizes change, and `keep` is the first to be put back. `known` is a problem that is accepted.
    """
    wanted = {name: size for name, size in problem.sizes().items() if name in free}
    tried = {problem}
    most_elements = max(_MOST_ELEMENTS, _MOST_GROWTH * _elements(problem))

    def attempt(sizes: Mapping[str, int]) -> Operator | None:
        other = problem.nearest(sizes, wanted, keep)
        if other is None or other in tried or _elements(other) > most_elements:
            return None
        tried.add(other)
        return other if accepts(other) else None

    found = next(filter(None, map(attempt, _candidates(wanted, problem.optional_size, keep, known))), None)
    for name in sorted(wanted, key=lambda name: name != keep) if found else ():
        assert found
        sizes = {name: found.sizes()[name] for name in wanted}
        nearer = (size for size in _rounded_up(wanted[name]) if wanted[name] <= size < sizes[name])
        for size in (wanted[name], *(nearer if name == keep or known is None else ())):
            if size != sizes[name] and (other := attempt(sizes | {name: size})):
                found = other
                break
    return found


def _candidates(
    wanted: Mapping[str, int], optional: str, keep: str, known: Operator | None
) -> Iterator[dict[str, int]]:
    if known:
        safe = {name: known.sizes()[name] for name in wanted}
        if keep in wanted:
            below = (2**power for power in reversed(range(wanted[keep].bit_length())))
            yield from (safe | {keep: size} for size in (wanted[keep], *_rounded_up(wanted[keep]), *below))
        else:
            yield from (_all_rounded_up(wanted, multiple, optional) for multiple in _MULTIPLES[:8])
        yield safe
        return
    for multiple in _MULTIPLES:
        yield _all_rounded_up(wanted, multiple, optional)
        yield from ({**wanted, name: size + -size % multiple} for name, size in wanted.items())
    for power in reversed(range(max(wanted.values(), default=1).bit_length())):
        yield {name: min(size, 2**power) for name, size in _all_rounded_up(wanted, 2**power, optional).items()}
    # One size may need one of a few values, while the others must be whole tiles.
    for tile in (64, 256):
        whole = _all_rounded_up(wanted, tile, optional)
        yield from (whole | {name: size} for name in wanted for size in (1, *_MULTIPLES))


def _rounded_up(size: int) -> list[int]:
    """Returns the next multiple of each power of two, the nearest first."""
    return sorted({size + -size % multiple for multiple in _MULTIPLES if multiple.bit_count() == 1})


def _all_rounded_up(sizes: Mapping[str, int], multiple: int, optional: str) -> dict[str, int]:
    return {name: size if name == optional else size + -size % multiple for name, size in sizes.items()}


def _elements(problem: Operator) -> int:
    return max(buffer.count for buffer in problem.buffers())
