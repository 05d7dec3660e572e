"""A kernel whose header says how to launch it."""

from .subject import KernelSubject

__all__ = ["KernelSubject"]
