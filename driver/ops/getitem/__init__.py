"""getitem: the operator, its data sets and the probes aimed at its faults."""

from .operator import Getitem

__all__ = ["Getitem"]
