"""conv's reference, beside a plain loop, finite differences and PyTorch."""

import itertools

import numpy as np
import pytest
from hipdriver.core.trial import Contract
from hipdriver.ops.conv import Conv, probes
from hipdriver.ops.conv.operator import WINOGRAD
from hipdriver.refs.accuracy import compare
from hipdriver.refs.conv import products
from hipdriver.refs.dtypes import BF16, F16, F32, F64, I8, TF32


def drawn(count, seed, **fields):
    """Returns small problems with random windows, groups and modes."""
    rng = np.random.default_rng(seed)
    problems = []
    for _ in range(count):
        problem = Conv(dtype=F64, **fields).nearest({name: int(rng.integers(1, 5)) for name in probes.SMALL})
        for change in probes.random_changes(rng):
            problem = problem.changed(change)
        problems.append(problem)
    return problems


def inputs_of(problem, data="random", contract=None):
    return problem.make_inputs(data, np.random.default_rng(0), contract or Contract())


def expected(problem, inputs, data="random", contract=None):
    """Returns the whole result and its bound."""
    ((name, reference),) = problem.make_trial(inputs, contract or Contract(), data).outputs.items()
    value, bound = np.full((2, *problem.tensors()[name].shape), np.nan)
    for block in reference.blocks:
        assert np.isnan(value[block]).all()
        part = reference.expect(block)
        value[block], bound[block] = part.value, part.bound
    return value, bound


def along(problem, kind):
    return np.array([getattr(problem, f"{kind}_{axis}") for axis in "dhw"])


def by_plain_loop(problem, x, weight, bias=None):
    y = np.zeros(problem.tensors()["y"].shape)
    pad, stride, dilation = (along(problem, kind) for kind in ("pad", "stride", "dilation"))
    cg, kg = problem.c // problem.groups, problem.k // problem.groups
    coarse, fine = (x, y) if problem.transposed else (y, x)
    for place, tap in itertools.product(np.ndindex(coarse.shape[2:]), np.ndindex(weight.shape[2:])):
        other = place * stride + tap * dilation - pad
        if (other < 0).any() or (other >= fine.shape[2:]).any():
            continue
        for group in range(problem.groups):
            cs, ks = slice(group * cg, (group + 1) * cg), slice(group * kg, (group + 1) * kg)
            if problem.transposed:
                y[:, ks, *other] += x[:, cs, *place] @ weight[cs, :, *tap]
            else:
                y[:, ks, *place] += x[:, cs, *other] @ weight[ks, :, *tap].T
    return y if bias is None else y + bias[:, None, None, None]


def test_a_worked_example_is_not_flipped():
    problem = Conv(n=1, c=1, k=1, in_h=1, in_w=4, fil_h=1, fil_w=2, pad_w=1, stride_w=2)
    inputs = {
        "x": np.array([1.0, 2, 3, 4]).reshape(1, 1, 1, 1, 4),
        "weight": np.array([10.0, 1]).reshape(1, 1, 1, 1, 2),
    }
    assert expected(problem, inputs)[0].ravel().tolist() == [1, 23, 40]
    transposed = problem.with_scalars(transposed=True, out_pad_w=1)
    assert expected(transposed, inputs)[0].ravel().tolist() == [1, 20, 2, 30, 3, 40, 4]


def test_forward_agrees_with_a_plain_loop():
    for problem in drawn(60, seed=1):
        inputs = inputs_of(problem)
        np.testing.assert_allclose(expected(problem, inputs)[0], by_plain_loop(problem, **inputs), atol=1e-12)


@pytest.mark.parametrize(("direction", "varied"), [("backward-data", "x"), ("backward-weights", "weight")])
def test_gradients_agree_with_finite_differences(direction, varied):
    rng = np.random.default_rng(0)
    for problem in drawn(60, seed=2):
        inputs = inputs_of(problem)
        y = expected(problem, inputs)[0]
        dy, step = rng.normal(size=y.shape), rng.normal(size=inputs[varied].shape)
        moved = expected(problem, inputs | {varied: inputs[varied] + step})[0]
        gradient = expected(problem.with_fields(direction=direction), inputs | {"dy": dy})[0]
        assert (gradient * step).sum() == pytest.approx(((moved - y) * dy).sum(), abs=1e-9)


def test_all_directions_agree_with_pytorch():
    torch = pytest.importorskip("torch")
    for problem in drawn(150, seed=3):
        inputs = inputs_of(problem)
        tensors = {name: torch.tensor(values, requires_grad=True) for name, values in inputs.items()}
        settings = {"stride": "stride", "padding": "pad", "dilation": "dilation"}
        function = torch.nn.functional.conv3d
        if problem.transposed:
            function, settings = torch.nn.functional.conv_transpose3d, settings | {"output_padding": "out_pad"}
        arguments = {name: along(problem, kind).tolist() for name, kind in settings.items()}
        y = function(tensors["x"], tensors["weight"], tensors.get("bias"), groups=problem.groups, **arguments)
        dy = torch.sin(torch.arange(y.numel(), dtype=y.dtype)).reshape(y.shape)
        y.backward(dy)
        for direction, theirs in zip(Conv.directions, (y, tensors["x"].grad, tensors["weight"].grad), strict=True):
            ours = expected(problem.with_fields(direction=direction), inputs | {"dy": dy.numpy()})[0]
            np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-11)


@pytest.mark.parametrize("direction", Conv.directions)
@pytest.mark.parametrize("contract", [Contract(), Contract(assume=frozenset({WINOGRAD}))])
def test_small_blocks_give_what_one_block_gives(monkeypatch, direction, contract):
    problems = drawn(15, seed=4, direction=direction)
    whole = [expected(problem, inputs_of(problem), contract=contract) for problem in problems]
    for name, value in {"BLOCK_ELEMENTS": 20, "_PATCH_ELEMENTS": 150, "_BLOCK_CHANNELS": 2}.items():
        monkeypatch.setattr(products, name, value)
    monkeypatch.setattr(products, "_GRADIENT_BLOCK", (2, 20))
    for problem, (value, bound) in zip(problems, whole, strict=True):
        in_blocks = expected(problem, inputs_of(problem), contract=contract)
        np.testing.assert_allclose(in_blocks[0], value, atol=1e-12)
        np.testing.assert_allclose(in_blocks[1], bound, rtol=1e-9)


@pytest.mark.parametrize("product", [products.Forward, products.DataGradient, products.WeightGradient])
@pytest.mark.parametrize(
    "fields",
    [
        {"n": 256, "c": 3, "k": 64, "in_h": 224, "in_w": 224, "fil_h": 7, "fil_w": 7, "stride_h": 2, "stride_w": 2},
        {"n": 1, "c": 96, "k": 3, "in_d": 6, "in_h": 482, "in_w": 834, "fil_d": 3},
        {"n": 64, "c": 960, "k": 960, "groups": 960, "in_h": 14, "in_w": 14, "fil_h": 5, "fil_w": 5},
        {"n": 1, "c": 2, "k": 2, "in_h": 1, "in_w": 2**24, "fil_h": 1, "fil_w": 31},
    ],
)
def test_no_piece_of_a_large_problem_is_large(product, fields):
    problem = Conv(**fields)
    groups, axes = problem.groups, problem.plain_axes()
    x, y = (
        np.broadcast_to(0.0, (problem.n, groups, channels // groups, *along(problem, side)))
        for channels, side in ((problem.c, "in"), (problem.k, "out"))
    )
    weight = np.broadcast_to(0.0, (groups, y.shape[2], x.shape[2], *along(problem, "fil")))
    operands = {products.Forward: (x, weight), products.DataGradient: (y, weight), products.WeightGradient: (x, y)}
    whole = product(*operands[product], axes)
    blocks = whole.blocks()
    for images, filters, cut in whole.pieces(blocks[len(blocks) // 2]):
        c = filters.shape[2] if product is products.DataGradient else images.shape[2]
        patches = len(images) * images.shape[1] * c * np.prod([axis.taps * axis.outputs for axis in cut])
        assert max(images.size, filters.size, patches) <= 2**24


@pytest.mark.parametrize("direction", Conv.directions)
@pytest.mark.parametrize(
    ("dtype", "compute"), [(F32, None), (F32, TF32), (F16, F16), (BF16, BF16), (F16, None), (I8, None)]
)
def test_whole_numbers_ask_for_exact_results_however_long_the_sum(direction, dtype, compute):
    problem = Conv(dtype=dtype, direction=direction, n=3, c=120, k=120, in_h=9, in_w=9, pad_h=1, pad_w=1)
    for data in ("integers", "positive"):
        contract = Contract(compute)
        value, bound = expected(problem, inputs_of(problem, data, contract), data, contract)
        assert not bound.any()
        assert np.abs(value).max() <= problem.output_type.largest
        assert np.count_nonzero(value) > value.size / 2


def test_the_bias_may_be_added_before_or_after_the_sum_is_rounded_but_not_left_out():
    problem = Conv(dtype=F16, n=1, c=8, k=8, in_h=9, in_w=9, with_bias=True)
    for data in ("positive", "random"):
        inputs = inputs_of(problem, data)
        (reference,) = problem.make_trial(inputs, Contract(), data).outputs.values()
        wanted = reference.expect(*reference.blocks)
        total = expected(problem.with_scalars(with_bias=False), inputs, data)[0]
        bias = inputs["bias"].astype(float)[:, None, None, None]
        once, twice = F16.narrow(total + bias), F16.narrow(F16.round(total) + bias)
        assert (once != twice).any()
        assert compare(once, wanted, F16).right.all()
        assert compare(twice, wanted, F16).right.all()
        assert not compare(F16.narrow(total), wanted, F16).right.all()
