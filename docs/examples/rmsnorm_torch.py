"""RMSNorm with a reference in PyTorch, as LLaMA has it."""

import hipdriver
import torch


class RmsNorm(hipdriver.Operator, name="rmsnorm"):
    rows = hipdriver.size(64)
    cols = hipdriver.size(1000)
    eps = hipdriver.number(1e-5)

    inputs = {"x": ("rows", "cols"), "weight": ("cols",)}

    def reference(self, x: torch.Tensor, weight: torch.Tensor):
        wide = x.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)
        return weight * wide.to(x.dtype)
