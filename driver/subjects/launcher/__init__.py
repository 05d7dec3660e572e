"""A host function that launches kernels."""

from .subject import LauncherSubject

__all__ = ["LauncherSubject"]
