"""The cases aimed at a gemm kernel's own faults: scales, transposes, padding, batches and far offsets."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeAlias

from ..core.problem import Problem, Wish
from .data import SCALES, Rng, aligned, pick, ragged, scaling, setting

if TYPE_CHECKING:
    from .gemm import Gemm

Change: TypeAlias = Callable[["Gemm"], Problem]


def draw(rng: Rng, sizes: Mapping[str, int]) -> Wish:
    unit = pick(rng, (1, 1, 8, 16))
    gaps = [int(gap) * unit for gap in rng.permutation(8) + 1]
    alpha, beta = pick(rng, ((1, 0), *SCALES[:8]))
    changes = [_transposing("a", int(rng.integers(3))), _transposing("b", int(rng.integers(3)))]
    changes += [_padding(matrix, gaps.pop()) for matrix in "abcd" if rng.random() < 0.6]
    changes += [_spacing(matrix, gaps.pop()) for matrix in "abcd" if rng.random() < 0.6]
    changes += [setting(**{pick(rng, ("stride_a", "stride_b")): 0})] * (rng.random() < 0.1)
    return Wish(sizes, (*changes, *_scaling(alpha, beta, rotate=rng.random() < 0.5)))


def wishes(tiles: Mapping[str, int], strict: bool) -> Iterator[Wish]:
    small = {"m": 5, "n": 7, "k": 3, "batch": 1}
    edges = {"m": ragged(tiles["m"], 3), "n": ragged(tiles["n"], 5), "k": ragged(tiles["k"], 7), "batch": 1}
    whole = {"m": aligned(tiles["m"]), "n": aligned(tiles["n"], 3), "k": aligned(tiles["k"], 4), "batch": 1}
    for sizes in (small, edges, whole):
        for alpha, beta in ((1, 0), *SCALES):
            yield Wish(sizes, _scaling(alpha, beta, rotate=False))
        yield Wish(sizes, (setting(alpha=0.5j), setting(beta=1j)))
        for trans_a, trans_b in itertools.product(range(3), repeat=2):
            transposes = (_transposing("a", trans_a), _transposing("b", trans_b))
            yield Wish(sizes, transposes)
            for unit in (1, 8):
                gaps = zip("abcd", (1, 3, 2, 5), strict=True)
                paddings = [change(matrix, gap * unit) for matrix, gap in gaps for change in (_padding, _spacing)]
                yield Wish({**sizes, "batch": 2}, (*transposes, *paddings, *scaling(2, unit % 2)))
        for matrix, gap in itertools.product("abcd", (1, 2, 4)):
            yield Wish(sizes, (_padding(matrix, gap), setting(beta=gap % 2)))
            yield Wish({**sizes, "batch": 3}, (_spacing(matrix, gap), setting(beta=gap % 2)))
        for matrix in "ab":
            for change in (setting(**{f"stride_{matrix}": 0}), _overlapping(matrix), _interleaving(matrix)):
                yield Wish({**sizes, "batch": 3}, (change,))
        yield Wish({**sizes, "batch": 3}, (_interleaving("c"), _interleaving("d"), setting(beta=1)))
    for k, (alpha, beta) in zip((1100, 4104, 8200), ((2**-7, 0), (0.001, 1), (1, 1)), strict=True):
        yield Wish({**small, "k": k}, scaling(alpha, beta), data=("scaled", "cancelling"))
    if strict:
        yield from _library_wishes(small, edges, whole)


def _library_wishes(*shapes: dict[str, int]) -> Iterator[Wish]:
    for sizes, beta in itertools.product(shapes, (0, 2)):
        yield Wish(sizes, (setting(alpha=0, null_inputs=True), setting(beta=beta)))
        yield Wish(sizes, (setting(k=0), setting(beta=beta)))
        yield Wish(sizes, (setting(k=0, null_inputs=True), setting(alpha=2), setting(beta=beta)))
        yield Wish(sizes, (setting(in_place=True), _padding("c", 8), setting(beta=beta)))
    for name in ("m", "n", "batch"):
        yield Wish(shapes[0], (setting(**{name: 0}),))
    for sizes, matrix, transposed in itertools.product((shapes[0], dict.fromkeys("mnk", 16)), "abcd", (0, 1)):
        start = (_transposing(matrix, transposed), setting(beta=1))
        yield Wish({**sizes, "batch": 1}, (*start, _far_lines(matrix)), purpose=f"offsets past 2^31 through ld{matrix}")
        for batch, stride in ((5, 2**30 + 2**20), (2, 2**32 + 2**20)):
            far = _on(matrix, lambda problem, matrix, stride=stride: {f"stride_{matrix}": stride})
            yield Wish({**sizes, "batch": batch}, (*start, far))


def _on(matrix: str, values: Callable[..., dict[str, int]]) -> Change:
    """A change to one matrix. It leaves D alone where D is C."""
    return lambda problem: (
        problem if matrix == "d" and problem.output_name == "c" else problem.with_scalars(**values(problem, matrix))
    )


def _padding(matrix: str, gap: int) -> Change:
    return _on(matrix, lambda problem, matrix: {f"ld{matrix}": problem.ld(matrix) + gap})


def _spacing(matrix: str, gap: int) -> Change:
    return _on(matrix, lambda problem, matrix: {f"stride_{matrix}": problem.packed_stride(matrix) + gap})


def _overlapping(matrix: str) -> Change:
    return _on(matrix, lambda problem, matrix: {f"stride_{matrix}": problem.ld(matrix)})


def _interleaving(matrix: str) -> Change:
    """Line by line, as attention heads lie side by side."""
    return _on(
        matrix,
        lambda problem, matrix: {
            f"ld{matrix}": problem.ld(matrix) * problem.batch,
            f"stride_{matrix}": problem.ld(matrix),
        },
    )


def _far_lines(matrix: str) -> Change:
    """The last line lies past 2^32 elements, though the leading dimension itself fits an int if it can."""
    return _on(
        matrix,
        lambda problem, matrix: {
            f"ld{matrix}": min(2**32 // max(problem.stored(matrix)[0] - 1, 1) // 256 * 256 + 2**20, 2**31 - 256)
        },
    )


def _transposing(matrix: str, how: int) -> Change:
    def change(problem: "Gemm") -> "Gemm":
        value = how if problem.dtype.kind == "complex" else min(how, 1)
        return problem.with_scalars(**{f"trans_{matrix}": value}) if matrix in "ab" else problem

    return change


def _scaling(alpha: float, beta: float, *, rotate: bool) -> tuple[Change, ...]:
    """Whole numbers for integer types, and off the real axis for complex ones if `rotate`."""

    def change(name: str, value: float, turn: complex) -> Change:
        def apply(problem: "Gemm") -> "Gemm":
            if problem.dtype.kind == "int" and value != int(value):
                return problem.with_scalars(**{name: round(value * 4) or 3})
            return problem.with_scalars(**{name: value * turn if rotate and problem.dtype.kind == "complex" else value})

        return apply

    return change("alpha", alpha, 1 - 0.5j), change("beta", beta, -1 + 2j)
