"""Which values of conv's fields go together, and how to mend those that do not."""

import math
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from ...core.errors import InputError

Values: TypeAlias = Mapping[str, Any]

AXES = "dhw"
FOLLOWERS = frozenset(("c", "k", *(f"{kind}_{axis}" for kind in ("in", "out_pad") for axis in AXES)))
"""The fields that give way when a probe changes others."""

_NEUTRAL = {"fil": 1, "pad": 0, "stride": 1, "dilation": 1, "out_pad": 0}


def check(values: Values) -> None:
    """Raises InputError unless the fields describe a convolution."""
    for name in ("n", "c", "k", "in_h", "in_w"):
        if values[name] < 1:
            raise InputError(f"{name} is {values[name]}, and must be at least 1")
    for name in "ck":
        if values[name] % values["groups"]:
            raise InputError(f"groups is {values['groups']}, which does not divide {name} = {values[name]}")
    for axis in AXES:
        inputs, pad, out_pad = values[f"in_{axis}"], values[f"pad_{axis}"], values[f"out_pad_{axis}"]
        if out_pad and not values["transposed"]:
            raise InputError(f"out_pad_{axis} is {out_pad}, but only a transposed convolution has output padding")
        if out_pad >= max(values[f"stride_{axis}"], values[f"dilation_{axis}"]):
            raise InputError(f"out_pad_{axis} is {out_pad}, and must be less than the stride or the dilation")
        if inputs >= _least_inputs(values, axis):
            continue
        if values["transposed"]:
            raise InputError(f"there is no output: pad_{axis} = {pad} takes all of it from both ends")
        raise InputError(
            f"there is no output: the filter spans {_span(values, axis)} along {axis}, "
            f"and the padded input only {inputs + 2 * pad}"
        )


def mended(before: Values, wanted: Values, free: Collection[str], keep: str) -> dict[str, Any]:
    """Returns the wanted values, with the changes to `free` fields that they call for. `keep` changes last."""
    values = {**before, **wanted}
    if min(values[name] for name in values if name.startswith(("groups", "stride", "dilation", "c", "k"))) < 1:
        return dict(wanted)
    was_depthwise = before["groups"] == before["c"] > 1
    if was_depthwise and "groups" in free and "groups" not in wanted:
        if "c" in free and (keep == "k" or ("c" not in wanted and values["k"] % values["c"])):
            values["c"] = values["k"]
        values["groups"] = values["c"]
    for name in "ck":
        if name in free:
            values[name] += -values[name] % values["groups"]
    if "groups" in free:
        values["groups"] = math.gcd(values["groups"], values["c"], values["k"])

    for axis in AXES:
        inputs, taps, out_pad = f"in_{axis}", f"fil_{axis}", f"out_pad_{axis}"
        if out_pad in free and out_pad not in wanted:
            values[out_pad] = min(values[out_pad], values[f"stride_{axis}"] - 1) if values["transposed"] else 0
        if values[inputs] >= _least_inputs(values, axis):
            continue
        may_shrink_filter = taps in free and taps not in wanted and not values["transposed"]
        if may_shrink_filter and (inputs in wanted or inputs not in free):
            values[taps] = (values[inputs] + 2 * values[f"pad_{axis}"] - 1) // values[f"dilation_{axis}"] + 1
        elif inputs in free:
            values[inputs] = _least_inputs(values, axis)
    return {name: value for name, value in values.items() if name in wanted or value != before[name]}


def simplifications(values: Values) -> list[dict[str, Any]]:
    """Returns changes that each remove one complication."""
    simpler: list[dict[str, Any]] = [{"transposed": False, **{f"out_pad_{axis}": 0 for axis in AXES}}]
    simpler += [{"with_bias": False}, {"in_d": 1, **{f"{kind}_d": value for kind, value in _NEUTRAL.items()}}]
    simpler += [{"groups": 1, "c": values["c"] // values["groups"], "k": values["k"] // values["groups"]}]
    for kind in ("out_pad", "dilation", "stride", "fil", "pad"):
        simpler += [{f"{kind}_{axis}": _NEUTRAL[kind]} for axis in AXES]
    return simpler + [{"in_d": depth} for depth in (4, 2, 1) if depth < values["in_d"]]


def text(values: Values) -> str:
    """Returns the sizes in a few words, with a depth only where there is one."""
    is_flat = values["in_d"] == 1 and all(values[f"{kind}_d"] == value for kind, value in _NEUTRAL.items())
    axes = AXES[1:] if is_flat else AXES
    words = [f"{name}={values[name]}" for name in "nck"]
    if values["groups"] != 1:
        words.append(f"groups={values['groups']}")
    for kind in ("in", *_NEUTRAL):
        along = [values[f"{kind}_{axis}"] for axis in axes]
        if kind in ("in", "fil") or set(along) != {_NEUTRAL[kind]}:
            words.append(f"{kind}={'x'.join(map(str, along))}")
    if values["transposed"]:
        words.append("transposed")
    if values["with_bias"]:
        words.append("bias")
    return " ".join(words)


def _span(values: Values, axis: str) -> int:
    return (values[f"fil_{axis}"] - 1) * values[f"dilation_{axis}"] + 1


def _least_inputs(values: Values, axis: str) -> int:
    """Returns the shortest input that gives an output along one axis. It may be below 1."""
    padding = 2 * values[f"pad_{axis}"]
    if not values["transposed"]:
        return _span(values, axis) - padding
    lacking = padding + 1 - _span(values, axis) - values[f"out_pad_{axis}"]
    return -(-lacking // values[f"stride_{axis}"]) + 1
