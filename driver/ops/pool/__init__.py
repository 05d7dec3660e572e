"""The maximum or the average of each window of an image."""

from .operator import Pool

__all__ = ["Pool"]
