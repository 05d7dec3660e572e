"""rmsnorm, layernorm, groupnorm and bnorm: the operators, and the data sets and probes that they share."""

from .bnorm import BatchNorm
from .groupnorm import GroupNorm
from .layernorm import LayerNorm
from .rmsnorm import RmsNorm

__all__ = ["BatchNorm", "GroupNorm", "LayerNorm", "RmsNorm"]
