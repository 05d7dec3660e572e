"""softmax: the operator, its data sets and the probes aimed at its faults."""

from .operator import Softmax

__all__ = ["Softmax"]
