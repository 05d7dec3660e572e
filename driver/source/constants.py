"""The real numbers that some code spells out. They are candidates for advice, which is tried before it is given."""

import re

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_REAL = re.compile(r"(?<![\w.])((?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)[fF]?(?![\w.])")
_MOST_CONSTANTS = 6
_LARGEST = 1e6
"""A larger one stands for infinity."""
_IN_MOST_FORMULAS = (0.5, 1.0, 2.0)


def real_constants(source: str) -> list[float]:
    """Returns a few of them, the likeliest to be a setting first. 0 is left out: it makes most problems trivial."""
    values = dict.fromkeys(map(float, _REAL.findall(_COMMENT_OR_STRING.sub(" ", source))))
    usable = [value for value in values if 0 < value < _LARGEST]
    return sorted(usable, key=lambda value: value in _IN_MOST_FORMULAS)[:_MOST_CONSTANTS]
