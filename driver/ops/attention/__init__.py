"""Attention, forward."""

from .operator import Attention

__all__ = ["Attention"]
