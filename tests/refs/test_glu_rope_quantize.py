"""The references of glu, rope and quantize, against plain loops, PyTorch and their own properties."""

import itertools
import math

import numpy as np
import pytest
from hipdriver.core.trial import Contract
from hipdriver.ops import OPERATORS
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import BY_NAME, F32, widen

ACTIVATIONS = {
    "silu": lambda x: x / (1 + math.exp(-x)),
    "gelu": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x * (1 + math.tanh(0.7978845608028654 * (x + 0.044715 * x**3))) / 2,
}
QUANTIZED = {"i8": 127, "e4m3": 448, "e5m2": 57344, "e4m3fnuz": 240, "e5m2fnuz": 57344}
ROPE = {"tokens": 3, "heads": 2, "head_dim": 6}


def run(op, data="random", seed=0, **fields):
    """Returns one data set's inputs, and what is expected of each output."""
    problem = OPERATORS[op].from_fields(fields)
    contract = Contract(left_out=frozenset(() if fields.get("with_positions") else problem.optional_tensors))
    inputs = problem.make_inputs(data, np.random.default_rng(seed), contract)
    outputs = problem.make_trial(inputs, contract).outputs
    return inputs, {name: reference.expect(()) for name, reference in outputs.items()}


def assert_right(values, expected, dtype=F32):
    assert not np.isnan(expected.value).any()
    assert compare(dtype.narrow(np.asarray(values)), expected, dtype).right.all()


@pytest.mark.parametrize("algorithm", ACTIVATIONS)
@pytest.mark.parametrize("data", ["bend", "tails", "mixed"])
def test_glu_is_its_formula(algorithm, data):
    inputs, expected = run("glu", data, algorithm=algorithm, rows=7, cols=9)
    x = widen(inputs["x"])
    activated = np.vectorize(lambda gate: ACTIVATIONS[algorithm](gate) if gate > -700 else 0.0)(x[:, :9])
    assert_right(activated * x[:, 9:], expected["y"])


@pytest.mark.parametrize(("algorithm", "other"), list(itertools.permutations(ACTIVATIONS, 2)))
def test_no_activation_passes_for_another_even_in_bf16(algorithm, other):
    bf16 = BY_NAME["bf16"]
    inputs, expected = run("glu", "bend", algorithm=algorithm, source="gate", dtype=bf16, rows=2, cols=50)
    y = np.vectorize(ACTIVATIONS[other])(widen(inputs["gate"])) * widen(inputs["up"])
    assert not compare(bf16.narrow(y), expected["y"], bf16).right.all()


SIGMOIDS = {
    "quotient": lambda z: 1 / (1 + np.exp(-z)),
    "base two": lambda z: 1 / (1 + np.exp2(z * np.float32(-math.log2(math.e)))),
    "tanh": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),
    "by sign": lambda z: np.where(z < 0, np.exp(-abs(z)), 1) / (1 + np.exp(-abs(z))),
}


@pytest.mark.parametrize("method", SIGMOIDS)
@pytest.mark.parametrize("algorithm", ["silu", "gelu_tanh"])
@pytest.mark.parametrize("cols", [1, 200])
def test_glu_in_f32_passes_whichever_way_it_takes_a_sigmoid(method, algorithm, cols):
    for data in OPERATORS["glu"].data_sets:
        inputs, expected = run("glu", data, algorithm=algorithm, source="gate", rows=100, cols=cols)
        gate, up = inputs["gate"], inputs["up"]
        z = gate if algorithm == "silu" else gate * (1.5957691216 + 0.0713548163 * gate * gate)
        with np.errstate(over="ignore"):
            assert_right(gate * up * SIGMOIDS[method](z), expected["y"])


def rope_by_loop(algorithm, x, cos, sin, positions=None):
    y = np.zeros(x.shape)
    tokens, heads, head_dim = x.shape
    for token, head, pair in itertools.product(range(tokens), range(heads), range(head_dim // 2)):
        i, j = (pair, pair + head_dim // 2) if algorithm == "half" else (2 * pair, 2 * pair + 1)
        at_i = at_j = (token if positions is None else positions[token], pair)
        if algorithm == "full":
            at_i, at_j = (head, i), (head, j)
        a, b = float(x[token, head, i]), float(x[token, head, j])
        y[token, head, i] = a * float(cos[at_i]) - b * float(sin[at_i])
        y[token, head, j] = b * float(cos[at_j]) + a * float(sin[at_j])
    return y


ROPE_FORMS = [("half", False), ("half", True), ("interleaved", False), ("interleaved", True), ("full", False)]


@pytest.mark.parametrize(("algorithm", "with_positions"), ROPE_FORMS)
def test_rope_is_its_loop(algorithm, with_positions):
    inputs, expected = run("rope", algorithm=algorithm, with_positions=with_positions, **ROPE)
    np.testing.assert_allclose(expected["y"].value, rope_by_loop(algorithm, **inputs), atol=1e-15)


@pytest.mark.parametrize(("algorithm", "with_positions"), ROPE_FORMS)
def test_rope_backward_agrees_with_finite_differences(algorithm, with_positions):
    inputs, expected = run("rope", direction="backward", algorithm=algorithm, with_positions=with_positions, **ROPE)
    dy = inputs.pop("dy")
    # rope is linear, so a step of 1 from 0 gives the derivative exactly.
    steps = np.eye(dy.size).reshape(-1, *dy.shape)
    dx = [(rope_by_loop(algorithm, step, **inputs) * dy).sum() for step in steps]
    np.testing.assert_allclose(expected["dx"].value.ravel(), dx, atol=1e-15)


@pytest.mark.parametrize("seed", range(5))
def test_rope_keeps_the_length_of_each_head(seed):
    inputs, expected = run("rope", "mixed", seed, with_positions=True, tokens=9, heads=2, head_dim=2 + 4 * seed)
    np.testing.assert_allclose(np.linalg.norm(expected["y"].value, axis=2), np.linalg.norm(inputs["x"], axis=2), 1e-6)


def test_quantize_on_worked_values():
    problem = OPERATORS["quantize"](rows=1, cols=6, group=3)
    outputs = problem.make_trial({"x": np.float32([[1, -254, 100.8, 0, 0, 0]])}, Contract()).outputs
    q, scale = outputs["q"].expect(()), outputs["scale"].expect(())

    def takes(expected, values, dtype):
        return bool(compare(np.array([values], dtype.numpy), expected, dtype).right.all())

    codes = [[0, -127, 50, 0, 0, 0], [1, -127, 50, 0, 0, 0], [1, -128, 50, 0, 0, 0], [1, -127, 51, 0, 0, 0]]
    assert [takes(q, each, BY_NAME["i8"]) for each in codes] == [True, True, False, False]
    assert not takes(q, [0, -127, 50, 0, 1, 0], BY_NAME["i8"])
    assert [takes(scale, [2, each], F32) for each in (0, 1e30, -1, np.inf, np.nan)] == [True, True, False, False, False]
    assert not takes(scale, [2.00001, 0], F32)


@pytest.mark.parametrize("name", QUANTIZED)
@pytest.mark.parametrize("data", ["peak", "wide", "small", "large"])
def test_each_group_reaches_the_largest_code_and_scales_back_to_x(name, data):
    inputs, expected = run("quantize", data, out_dtype=BY_NAME[name], rows=3, cols=20, group=5)
    q = expected["q"].value.reshape(3, 4, 5)
    np.testing.assert_allclose(abs(q).max(axis=2), QUANTIZED[name], 1e-6)
    np.testing.assert_allclose((q * expected["scale"].value[:, :, None]).reshape(3, 20), inputs["x"], 1e-6)


QUOTIENTS = {
    "by the scale": lambda x, peak, largest: x / (peak / largest),
    "by its inverse": lambda x, peak, largest: x * (1 / (peak * np.float32(1 / largest))),
    "product first": lambda x, peak, largest: x * largest / peak,
    "quotient first": lambda x, peak, largest: x * (1 / peak) * largest,
}


@pytest.mark.parametrize("method", QUOTIENTS)
@pytest.mark.parametrize("name", ["i8", "e4m3", "e5m2fnuz"])
def test_quantize_in_f32_passes_in_any_order(method, name):
    dtype, largest = BY_NAME[name], QUANTIZED[name]
    for data in OPERATORS["quantize"].data_sets:
        inputs, expected = run("quantize", data, dtype=BY_NAME["bf16"], out_dtype=dtype, rows=40, cols=50)
        x = inputs["x"].astype(np.float32)
        peak = np.maximum(abs(x).max(axis=1, keepdims=True), 1e-10)
        assert_right(QUOTIENTS[method](x, peak, largest).clip(-largest, largest), expected["q"], dtype)
        assert_right(peak * np.float32(1 / largest), expected["scale"])


@pytest.mark.parametrize("name", ["e4m3", "e5m2", "e4m3fnuz"])
def test_an_overflow_is_no_right_code(name):
    dtype = BY_NAME[name]
    _, expected = run("quantize", out_dtype=dtype, rows=1, cols=1)
    assert not compare(dtype.narrow(expected["q"].value * 2), expected["q"], dtype).right.any()


def test_pytorch_is_within_the_bounds():
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    activations = {"silu": functional.silu, "gelu": functional.gelu}
    activations["gelu_tanh"] = lambda gate: functional.gelu(gate, approximate="tanh")
    for data in OPERATORS["glu"].data_sets:
        for algorithm, activation in activations.items():
            inputs, expected = run("glu", data, algorithm=algorithm, rows=16, cols=300)
            gate, up = torch.from_numpy(inputs["x"]).chunk(2, dim=1)
            assert_right(activation(gate) * up, expected["y"])

    for data in OPERATORS["rope"].data_sets:
        inputs, expected = run("rope", data, algorithm="interleaved", **ROPE)
        x, cos, sin = (torch.from_numpy(inputs[name]) for name in ("x", "cos", "sin"))
        turned = torch.view_as_complex(x.reshape(3, 2, 3, 2)) * torch.complex(cos, sin)[:, None]
        assert_right(torch.view_as_real(turned).flatten(2), expected["y"])

    for data in OPERATORS["quantize"].data_sets:
        inputs, expected = run("quantize", data, out_dtype=BY_NAME["e4m3"], rows=16, cols=300)
        x = torch.from_numpy(inputs["x"])
        scale = x.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 448
        assert_right(scale, expected["scale"])
        assert_right((x / scale).to(torch.float8_e4m3fn).float(), expected["q"], BY_NAME["e4m3"])
