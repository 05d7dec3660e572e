"""What scripts/benchmark times our kernels against. Apart from a plain copy, the peers are `--solution torch`."""

from collections.abc import Callable
from functools import partial

import torch
from hipdriver.core.buffer import Buffer
from hipdriver.core.operator import Operator
from hipdriver.core.target import Target
from hipdriver.devices.pytorch.tensors import torch_type, viewed
from hipdriver.ops import OPERATORS
from hipdriver.plugins.functions import load_function
from hipdriver.subjects.finding import open_subject, torch_solution
from torch.nn.attention import SDPBackend, sdpa_kernel

Work = Callable[[], object]
Peers = dict[str, Work]

_ATTENTION_BACKENDS = {"FlashAttention": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}
_MEMORY_BOUND = ("rmsnorm", "layernorm", "groupnorm", "bnorm", "pool", "activ", "reduce", "glu", "rope", "quantize")
_LIBRARIES = {"gemm": "cuBLAS", "conv": "cuDNN", "softmax": "PyTorch"}


def comparisons(problem: Operator, target: Target) -> dict[str, Peers]:
    """Returns the rows of the summary that the problem counts towards, each with its peers. The fastest counts."""
    if problem.op == "transpose":
        return {"transpose": _plain_copy(problem)}
    rows = {_row(problem): _through_pytorch(problem, target)}
    if problem.op == "softmax" and problem.direction == "forward":
        rows["softmax forward, beside a copy"] = _plain_copy(problem)
    return rows


def _row(problem: Operator) -> str:
    if problem.op == "gemm":
        return f"gemm {problem.dtype}"
    if problem.op == "conv":
        return f"conv NHWC {problem.direction}" if problem.layout == "nhwc" else f"conv NCHW {problem.dtype}"
    return "memory-bound operators" if problem.op in _MEMORY_BOUND else problem.op


def _plain_copy(problem: Operator) -> Peers:
    x, y = (_random(buffer) for buffer in problem.buffers())
    return {"a plain copy": partial(y.copy_, x)}


def _through_pytorch(problem: Operator, target: Target) -> Peers:
    """PyTorch's own allocator is in use here, so cuDNN can try its algorithms and keep the fastest."""
    torch.backends.cudnn.benchmark = True
    operator = OPERATORS[problem.op]
    plan = open_subject(torch_solution(operator), operator, target).plan(problem)
    function = load_function(plan.function)
    memory = {buffer.name: _random(buffer) for buffer in plan.buffers(problem)}
    if problem.op == "getitem":
        memory["index"].random_(problem.dx[0])
    tensors = {view: viewed(memory[view.buffer], view) for view in plan.call.views}
    eager = partial(plan.call.make, function, tensors)

    if problem.op in _LIBRARIES:
        return {_LIBRARIES[problem.op]: eager}
    if problem.op == "attention":
        return {name: sdpa_kernel(backend)(eager) for name, backend in _ATTENTION_BACKENDS.items()}
    if problem.op == "getitem":
        dy, dx = memory["dy"].view(problem.dy), memory["dx"].view(problem.dx)
        return {"index_put_": eager, "index_add_": partial(dx.index_add_, 0, memory["index"], dy)}
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False, fullgraph=True)
    return {"PyTorch": eager, "torch.compile": partial(plan.call.make, compiled, tensors)}


def _random(buffer: Buffer) -> torch.Tensor:
    """Returns the buffer's memory, with floating-point numbers from -1 to 1, or fp8 and integers of up to 127."""
    values = torch.rand(buffer.span, device="cuda") * 2 - 1
    if buffer.dtype.is_fp8 or buffer.dtype.kind == "int":
        values *= 127
    return values.to(torch_type(buffer.dtype))
