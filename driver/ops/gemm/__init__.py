"""gemm: the operator, its data sets and the probes aimed at its faults."""

from .operator import Gemm

__all__ = ["Gemm"]
