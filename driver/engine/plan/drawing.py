"""Seeded random problems, for the battery and for --random."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.fitting import fit
from ...core.operator import Operator
from ...core.probe import Group, Probe, within
from ...core.subject import Subject
from ...data.generators import Rng
from .completion import complete

_LARGEST_SIZE = 200
_VECTOR_WIDTHS = (1, 1, 4, 8, 32)
_OPTIONAL_SIZES = (1, 1, 2, 3, 4)
_MOST_MISSES = 200
_RANDOM_FLAG_STREAM = 4
"""Keeps the numbers of --random apart from those of the battery, which have the same seed."""


def random_probes(operator: type[Operator], rng: Rng, largest: int = _LARGEST_SIZE) -> Iterator[Probe]:
    """Yields probes without end. Small sizes are as likely as large ones, and often all are whole vectors."""
    while True:
        width = int(rng.choice(_VECTOR_WIDTHS))
        sizes = {}
        for name in operator.size_names:
            size = int(math.exp(rng.uniform(0, math.log(largest + 1))))
            sizes[name] = size + -size % width
        if operator.optional_size:
            sizes[operator.optional_size] = int(rng.choice(_OPTIONAL_SIZES))
        sizes = within(operator.kept_small, sizes)
        yield Probe(sizes, operator.random_changes(rng, sizes), group=Group.RANDOM)


def random_fields(subject: Subject, given: Mapping[str, Any], seed: int, count: int) -> Iterator[dict[str, Any]]:
    """Yields the fields of `count` problems that suit the subject, and that differ in all that is not given."""
    operator = subject.operator
    rng = np.random.default_rng([seed, _RANDOM_FLAG_STREAM])
    form = {name: value for name, value in given.items() if operator.declared_fields[name].is_choice}
    scalars = {name: value for name, value in given.items() if name not in form}
    settles_form = subject.forms() != [{}]
    probes = random_probes(operator, rng)

    def draw() -> Operator:
        base = complete(subject, form) if settles_form else operator.from_fields(operator.random_form(rng) | form)
        problem = fit(subject, base, next(probes)) or base
        return problem.with_scalars(**scalars).with_fields(**form)

    misses = 0
    while count:
        try:
            problem = draw()
        except InputError as error:
            misses += 1
            if misses == _MOST_MISSES:
                raise InputError(f"--random finds no problem that agrees with the other flags: {error}") from None
        else:
            count -= 1
            misses = 0
            yield problem.fields()
