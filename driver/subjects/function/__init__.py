"""A Python function that takes PyTorch tensors, and may launch Triton's kernels."""

from .library import TorchSolution
from .subject import FunctionSubject

__all__ = ["FunctionSubject", "TorchSolution"]
