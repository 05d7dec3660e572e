"""The model of Hopper's fp8 sums, against what the hardware gave; and the bound, against the model."""

import numpy as np
import pytest
from fp8_model import simulate
from hipdriver.core.trial import Contract
from hipdriver.ops.gemm import Gemm
from hipdriver.refs import fp8_units
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import BF16, BY_NAME, E4M3, E5M2, F16, F32, FP8_FAST, FP8_PROMOTED, widen
from support import TESTS

ON_HOPPER = Contract(has_short_fp8_sums=True)
RUNS = {FP8_PROMOTED: fp8_units.PROMOTION_TERMS, FP8_FAST: 2**30}


@pytest.mark.parametrize("types", ["e4m3 e4m3", "e4m3 e5m2"])
@pytest.mark.parametrize("data", ["spread", "sparse", "positive"])
def test_the_model_gives_the_bits_that_an_h200_gave(types, data):
    """The file has corners of products by torch._scaled_mm, with scales of 1, with and without use_fast_accum."""
    measured = np.load(TESTS / "refs" / "hopper_fp8_sums.npz")
    dtypes = tuple(BY_NAME[name] for name in types.split())
    a, b = (widen(measured[f"{types} {data} {x}"].view(dtype.numpy)) for x, dtype in zip("ab", dtypes, strict=True))
    for compute, run in RUNS.items():
        given = measured[f"{types} {data} {compute}"]
        assert np.array_equal(simulate(a, b, dtypes, run), given)
        assert not np.array_equal((a @ b).astype(np.float32), given)


@pytest.mark.parametrize("compute", RUNS, ids=str)
def test_the_units_never_lose_more_than_the_bound(compute):
    rng = np.random.default_rng(0)
    for k in (1, 3, 32, 33, 128, 300):
        a, b = (rng.integers(0x7C, size=shape, dtype=np.uint8).view(E5M2.numpy) for shape in ((8, k), (k, 8)))
        a, b = widen(a) * (rng.random((8, k)) < rng.random((8, 1))), widen(b) * rng.choice([1, 1, 1, -1], (k, 8))
        error = np.abs(simulate(a, b, (E5M2, E5M2), RUNS[compute]) - a @ b)
        in_f32 = 4 * F32.roundoff * np.abs(a) @ np.abs(b)
        assert (error <= fp8_units.loss(a, b, (1, 1), (E5M2, E5M2), compute) + in_f32).all()


def test_the_bound_is_nearly_reached():
    """After one large term, each small one is lost whole."""
    a, b = np.array([[256.0] + [1.875] * 127]), np.array([[64.0]] + [[1.0]] * 127)
    error = a @ b - simulate(a, b, (E4M3, E4M3), fp8_units.PROMOTION_TERMS)
    assert error > 0.8 * fp8_units.loss(a, b, (1, 1), (E4M3, E4M3), FP8_PROMOTED)


def is_right(problem, data, contract, multiply):
    inputs = problem.make_inputs(data, np.random.default_rng(1), contract)
    reference = problem.make_trial(inputs, contract, data).outputs["c"]
    output = problem.output_type.narrow(multiply(inputs))
    dtype = problem.output_type
    return all(compare(output[block], reference.expect(block), dtype).right.all() for block in reference.blocks)


def on_units(run, dropped=None):
    def multiply(inputs):
        a, b = widen(inputs["a"][0]).copy(), widen(inputs["b"][0])
        if dropped is not None:
            a[:, dropped] = 0
        return simulate(a, b, (E4M3, E4M3), run)[None]

    return multiply


@pytest.mark.parametrize("out_dtype", [BF16, F32], ids=str)
def test_the_units_pass_and_one_dropped_term_fails(out_dtype):
    problem = Gemm(dtype=E4M3, out_dtype=out_dtype, m=8, n=8, k=4096)
    fast = Contract(compute=FP8_FAST)
    for data in problem.data_sets:
        assert is_right(problem, data, ON_HOPPER, on_units(128)), data
        assert is_right(problem, data, fast, on_units(4096)), data
    for contract, run in ((ON_HOPPER, 128), (fast, 4096)):
        assert not is_right(problem, "integers", contract, on_units(run, dropped=2077))


def test_short_sums_fail_where_they_are_not_allowed():
    problem = Gemm(dtype=E4M3, out_dtype=F32, m=8, n=8, k=4096)
    assert not is_right(problem, "positive", ON_HOPPER, on_units(4096))
    short = problem.with_fields(k=32)
    for contract in (Contract(), Contract(compute=F32, has_short_fp8_sums=True)):
        assert not is_right(short, "random", contract, on_units(128))


# On the GPU


def scaled_mm(problem, *, fast):
    torch = pytest.importorskip("torch")
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("it is for Hopper")

    def to_gpu(values):
        values = np.ascontiguousarray(values)
        return torch.from_numpy(values.view(np.uint8)).cuda().view(getattr(torch, values.dtype.name))

    def multiply(inputs):
        a, b = to_gpu(inputs["a"][0]), to_gpu(inputs["b"][0].T).t()
        scale_a, scale_b = inputs["scale_a"], inputs["scale_b"]
        if problem.scale_a == "tensor":
            scales = to_gpu(scale_a)[0], to_gpu(scale_b)[0]
        elif problem.scale_a == "vector":
            scales = to_gpu(scale_a)[:, None], to_gpu(scale_b)[None]
        else:  # cuBLAS wants blocks' scales to run along m or n, and tiles' along k.
            scales = (
                to_gpu(scale_a[0].T).t(),
                to_gpu(scale_b[0].T).t() if problem.scale_b == "tile" else to_gpu(scale_b[0]),
            )
        bias = to_gpu(inputs["bias"]) if problem.bias else None
        out_dtype = getattr(torch, problem.output_type.numpy.name)
        d = torch._scaled_mm(a, b, *scales, bias=bias, out_dtype=out_dtype, use_fast_accum=fast)
        return d.float().cpu().numpy()[None]

    return multiply


@pytest.mark.gpu
@pytest.mark.parametrize(
    "shape", [(16, 32, 512), (16, 128, 4096), pytest.param((1040, 512, 1024), marks=pytest.mark.slow)], ids=str
)
@pytest.mark.parametrize(
    "fields",
    [
        {"out_dtype": F32},
        {"bias": True},
        {"b_dtype": E5M2, "out_dtype": F16},
        {"out_dtype": E4M3},
        {"scale_a": "vector", "scale_b": "vector", "bias": True},
        {"scale_a": "block", "scale_b": "block", "out_dtype": F32},
        {"scale_a": "block", "scale_b": "tile"},
    ],
    ids=lambda fields: " ".join(map(str, fields.values())),
)
def test_cublas_lies_within_the_bounds(shape, fields):
    usual = {"dtype": E4M3, "trans_b": 1, "scale_a": "tensor", "scale_b": "tensor"}
    problem = Gemm(**usual | fields, **dict(zip("mnk", shape, strict=True)))
    for data in problem.data_sets:
        assert is_right(problem, data, ON_HOPPER, scaled_mm(problem, fast=False)), data
        if problem.scale_a != "block":
            assert is_right(problem, data, Contract(compute=FP8_FAST), scaled_mm(problem, fast=True)), data


@pytest.mark.gpu
def test_cublas_gives_the_bits_of_the_model():
    problem = Gemm(dtype=E4M3, out_dtype=F32, m=32, n=32, k=512, scale_a="tensor", scale_b="tensor")
    for data in problem.data_sets:
        inputs = problem.make_inputs(data, np.random.default_rng(0), ON_HOPPER)
        inputs |= dict.fromkeys(("scale_a", "scale_b"), np.ones(1, np.float32))
        for compute, run in RUNS.items():
            assert np.array_equal(scaled_mm(problem, fast=compute == FP8_FAST)(inputs), on_units(run)(inputs)), data
