"""Cases that are chosen from what earlier cases were seen to do. They are judged as any other case is."""

from .steering import Steering

__all__ = ["Steering"]
