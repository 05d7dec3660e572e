"""Scalars that an operator has once for each spatial axis, such as pad_d, pad_h and pad_w. Their stem is `pad`."""

from collections.abc import Collection, Iterator, Sequence

from .expression import Expression


def stems(scalars: Collection[str]) -> list[str]:
    """Returns the stems that have a scalar for the height and one for the width."""
    return [name[:-2] for name in scalars if name.endswith("_h") and f"{name[:-2]}_w" in scalars]


def stem_of(scalar: str) -> str:
    """Returns the stem of a scalar that is along one axis, and nothing for any other."""
    return scalar[:-2] if scalar.endswith(("_d", "_h", "_w")) else ""


def depths(scalars: Collection[str]) -> list[str]:
    """Returns the scalars that are along the depth."""
    return [f"{stem}_d" for stem in stems(scalars) if f"{stem}_d" in scalars]


def along_axes(stem: str, scalars: Collection[str], *, has_depth: bool) -> list[str]:
    """Returns a stem's scalars, the outermost first."""
    return [name for axis in ("dhw" if has_depth else "hw") if (name := f"{stem}_{axis}") in scalars]


def ties(stem: str, scalars: Collection[str], *, has_depth: bool) -> list[str]:
    """Returns the conditions under which the height's value serves for every axis."""
    height = f"{stem}_h"
    return [f"{name} == {height}" for name in along_axes(stem, scalars, has_depth=has_depth) if name != height]


def ties_to_depth(scalars: Collection[str], conditions: Sequence[Expression]) -> Iterator[str]:
    """Yields a like condition on the depth, for each one that makes a height and a width equal."""
    equal = [set(each.names()) for each in conditions if each.kind == "=="]
    for stem in stems(scalars):
        if {f"{stem}_h", f"{stem}_w"} in equal and f"{stem}_d" in scalars:
            yield f"{stem}_d == {stem}_h"
