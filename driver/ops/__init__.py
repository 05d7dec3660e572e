"""The built-in operators: a file for each, or a folder where it has data sets and probes of its own."""

from .catalog import OPERATORS

__all__ = ["OPERATORS"]
