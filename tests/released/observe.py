"""What the recorder and the tests share: the places of the files, and how results are reduced and compared."""

import hashlib
import json
import math
from pathlib import Path

import click
import numpy as np
from hipdriver.commands.main import cli

HERE = Path(__file__).parent
FILES = HERE / "files"
EXPECTED = HERE / "expected"
RESULTS = HERE.parent / "results" / "0.1.0"

PLACEHOLDERS = {"<text>": (str,), "<number>": (int, float), "<list>": (list,), "<bool>": (bool,)}
"""In an expectation, each of these stands for any value of its kind."""

RELATIVE_TOLERANCE = 1e-5
"""For real numbers, whose last digits depend on the machine's mathematics library."""


def read_lines(path):
    """Returns the values in a JSON Lines file."""
    return [json.loads(line) for line in path.read_text().splitlines()]


def differences(old, new, where="the result"):
    """Yields a sentence for each way in which `new` departs from `old`. Keys that only `new` has are allowed."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{where}, {key}")
            else:
                yield f"{where}: '{key}' is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from differences(before, after, f"{where}[{position}]")
    elif not _is_same(old, new):
        yield f"{where}: {old!r} has become {new!r}"


def _is_same(old, new):
    if isinstance(old, str) and old in PLACEHOLDERS:
        return type(new) in PLACEHOLDERS[old]
    if isinstance(old, float):
        return type(new) in (int, float) and math.isclose(old, new, rel_tol=RELATIVE_TOLERANCE)
    return type(old) is type(new) and old == new


def assert_kept(old, new):
    """Fails unless `new` has all that `old` has, with the same values."""
    __tracebackhide__ = True
    found = list(differences(old, new))
    assert not found, "\n".join(found)


def parameters_of(name):
    """Returns the click parameters of a command, or those of the program itself if the name is empty."""
    with click.Context(cli, obj=[], **cli.context_settings) as outer:
        command = cli.get_command(outer, name) if name else cli
        assert command is not None, f"the command {name} is gone"
        with click.Context(command, parent=outer, resilient_parsing=True) as inner:
            if name == "tune":  # It learns its flags while it reads its arguments.
                command.parse_args(inner, [])
            return command.get_params(inner)


def describe_flag(option):
    """Returns a flag's kind, its choices, and its default where click knows it."""
    if option.is_flag:
        return {"kind": "switch"}
    described = {"kind": "repeatable" if option.multiple else "value"}
    if isinstance(option.type, click.Choice):
        described["choices"] = [str(choice) for choice in option.type.choices]
    if isinstance(option.default, str | int | float):
        described["default"] = option.default
    return described


def digest(array):
    """Returns the type and shape of an array, and a hash of its bits."""
    bits = hashlib.sha256(np.ascontiguousarray(array).tobytes()).hexdigest()[:12]
    return f"{array.dtype} {'x'.join(map(str, array.shape))} {bits}"


def weighted_sum(array):
    """Returns a number that follows the places and values of an array's finite elements, but not their last bits."""
    with np.errstate(invalid="ignore"):  # Some data sets have signalling NaNs.
        values = array.astype(np.complex128).ravel()
    values = np.where(np.isfinite(values), values, 0)
    weights = 1 + np.arange(values.size) % 97
    terms = np.abs(values) + values.real / 2 + values.imag / 4  # Never negative, so that the sum cannot cancel.
    return float(f"{(weights * terms).sum():.9g}")


def describe_saved(path):
    """Returns an entry for each array of a file from --save."""
    described = {}
    with np.load(path) as arrays:
        for name, array in arrays.items():
            # Backward softmax's y is the only input that can come from exp and log.
            is_inexact_input = name == "y" and path.name.startswith("softmax") and "dy" in arrays
            if name.endswith("_output"):
                described[name] = f"{array.dtype} {'x'.join(map(str, array.shape))}"
            elif name.endswith(("_reference", "_bound")) or is_inexact_input:
                described[name] = weighted_sum(array)
            else:
                described[name] = digest(array)
    return described
