"""The reference of a fused gemm, against a plain loop over the buffers as they lie in memory, and against PyTorch."""

import math

import numpy as np
import pytest
from hipdriver.core.trial import Contract
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.gemm.fusion import ACTIVATIONS, SCALE_KINDS
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import BF16, E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, F16, F32, F64, widen

FUNCTIONS = {
    None: lambda z: z,
    "relu": lambda z: max(z, 0),
    "gelu": lambda z: z * math.erfc(-z / math.sqrt(2)) / 2,
    "gelu_tanh": lambda z: z * (1 + math.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))) / 2,
    "silu": lambda z: z * (1 + math.tanh(z / 2)) / 2,
}
TYPES = [
    (E4M3, E4M3, BF16),
    (E4M3, E5M2, F32),
    (E5M2FNUZ, E4M3FNUZ, E4M3FNUZ),
    (F16, E4M3, F16),
    (BF16, BF16, E5M2),
    (F32, F32, F32),
    (F64, F64, F64),
]


def drawn_problem(rng):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    return Gemm(
        **dict(zip(("dtype", "b_dtype", "out_dtype"), pick(TYPES), strict=True)),
        **dict(zip("mnk", pick([(3, 2, 260), (130, 1, 5), (1, 129, 3), (2, 3, 0)]), strict=True)),
        **{name: pick(SCALE_KINDS) for name in ("scale_a", "scale_b")},
        **{name: pick([0, 1]) for name in ("trans_a", "trans_b")},
        **{name: pick([False, True]) for name in ("bias", "scale_d")},
        batch=pick([1, 2]),
        layout=pick(["row", "col"]),
        activation=pick(ACTIVATIONS),
        alpha=pick([1.0, -0.5, 1.3, 0.0]),
        beta=pick([0.0, 2.0, 0.7]),
    )


def plain_loop(problem, inputs):
    """Returns D, with each scale and the bias read from memory as the manual says."""
    memory = {}
    for buffer in problem.small_buffers():
        memory[buffer.name] = np.zeros(buffer.span)
        buffer.within(memory[buffer.name])[...] = widen(inputs[buffer.name])

    def scale(matrix, z, line, lines, depth):
        kind, values = getattr(problem, f"scale_{matrix}"), memory.get(f"scale_{matrix}")
        if kind in (None, "tensor", "vector"):
            return 1 if kind is None else values[line if kind == "vector" else 0]
        if kind == "tile":
            line, lines = line // 128, math.ceil(lines / 128)
        blocks = math.ceil(problem.k / 128)
        is_k_contiguous = (getattr(problem, f"trans_{matrix}") == (matrix == "b")) == (problem.layout == "row")
        block = depth // 128
        return values[z * lines * blocks + (line * blocks + block if is_k_contiguous else block * lines + line)]

    a, b = widen(inputs["a"]), widen(inputs["b"])
    d = np.zeros((problem.batch, problem.m, problem.n))
    for z, i, j in np.ndindex(d.shape):
        terms = (
            a[z, i, at] * scale("a", z, i, problem.m, at) * b[z, at, j] * scale("b", z, j, problem.n, at)
            for at in range(problem.k)
        )
        total = problem.alpha * math.fsum(terms) + (problem.beta * float(inputs["c"][z, i, j]) if problem.beta else 0)
        if problem.bias:
            total += memory["bias"][j if problem.layout == "row" else i]
        d[z, i, j] = FUNCTIONS[problem.activation](total) * (memory["scale_d"][0] if problem.scale_d else 1)
    return d


def expected_of(problem, data, rng):
    inputs = problem.make_inputs(data, rng, Contract())
    reference = problem.make_trial(inputs, Contract(), data).outputs["c"]
    (block,) = reference.blocks
    return inputs, reference.expect(block)


@pytest.mark.parametrize("data", Gemm.data_sets)
def test_a_plain_loop_is_right(data):
    rng = np.random.default_rng(Gemm.data_sets.index(data))
    for _ in range(25):
        problem = drawn_problem(rng)
        inputs, expected = expected_of(problem, data, rng)
        assert all(np.isfinite(widen(values)).all() for values in inputs.values()), problem
        output = problem.output_type.narrow(plain_loop(problem, inputs))
        assert compare(output, expected, problem.output_type).right.all(), problem


def test_whole_numbers_have_no_bound_at_any_kind_of_scale():
    rng = np.random.default_rng(0)
    for kind in SCALE_KINDS:
        problem = Gemm(dtype=E5M2, m=5, n=6, k=9000, scale_a=kind, scale_b=kind, bias=True, activation="relu", beta=2)
        for data in ("integers", "cancelling", "positive"):
            assert expected_of(problem, data, rng)[1].bound == 0, (kind, data)


def test_scaled_data_reaches_both_ends_of_each_format():
    for dtype in (E4M3, E5M2, E4M3FNUZ, E5M2FNUZ):
        inputs, _ = expected_of(Gemm(dtype=dtype, m=32, n=2, k=200), "scaled", np.random.default_rng(0))
        sizes = np.abs(widen(inputs["a"]))
        assert (sizes.max(), sizes[sizes > 0].min()) == (dtype.largest, dtype.smallest_subnormal)


def test_an_fp8_result_uses_its_range_without_leaving_it():
    problem = Gemm(dtype=E4M3, out_dtype=E4M3, m=40, n=40, k=2048, scale_a="tensor", scale_d=True)
    for data in problem.data_sets:
        sizes = np.abs(expected_of(problem, data, np.random.default_rng(0))[1].value)
        assert sizes.max() > 448 / 8
        assert np.mean(sizes > 448) < 0.01


@pytest.mark.parametrize("activation", ACTIVATIONS[1:])
def test_against_pytorch(activation):
    torch = pytest.importorskip("torch")
    functions = torch.nn.functional
    problem = Gemm(m=9, n=7, k=33, scale_a="vector", scale_b="vector", bias=True, activation=activation)
    inputs, expected = expected_of(problem, "random", np.random.default_rng(0))
    a, b, scale_a, scale_b, bias = (torch.from_numpy(inputs[name]) for name in ("a", "b", "scale_a", "scale_b", "bias"))
    z = functions.linear(a[0] * scale_a[:, None], (b[0] * scale_b).T, bias)
    d = functions.gelu(z, approximate="tanh") if activation == "gelu_tanh" else getattr(functions, activation)(z)
    assert compare(d.numpy()[None], expected, F32).right.all()
