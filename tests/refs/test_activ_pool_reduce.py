"""The references of activ, pool and reduce: against plain loops, worked values, finite differences and PyTorch."""

import itertools
import math

import numpy as np
import pytest
from hipdriver.refs import activ, pool, reduce

X = np.array([-7.3, -2.1, -0.4, 0.15, 0.6, 1.9, 5.2])
FUNCTIONS = [activ.Activation(name, alpha=0.8, beta=1.5, gamma=2.5) for name in activ.NAMES]
each_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)

DEFINITIONS = {
    "pass": lambda x: x,
    "logistic": lambda x: 1 / (1 + math.exp(-x)),
    "tanh": lambda x: 1.5 * math.tanh(0.8 * x),
    "relu": lambda x: max(x, 0),
    "softrelu": lambda x: math.log(1 + math.exp(x)),
    "abs": abs,
    "power": lambda x: max(0.8 + 1.5 * x, 0) ** 2.5,
    "clipped": lambda x: min(0.8, max(x, 0)),
    "leaky": lambda x: x if x > 0 else 0.8 * x,
    "elu": lambda x: x if x > 0 else 0.8 * (math.exp(x) - 1),
    "gelu": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": lambda x: x / (1 + math.exp(-2 * 0.7978845608028654 * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + math.exp(-x)),
}


@each_function
def test_an_activation_and_its_gradients(function):
    y, dy = function.value(X), np.linspace(-1, 2, len(X))
    np.testing.assert_allclose(y, [DEFINITIONS[function.name](x) for x in X], atol=1e-14)
    differences = dy * (function.value(X + 1e-6) - function.value(X - 1e-6)) / 2e-6
    gradients = [function.gradient(dy, X), function.gradient_from_both(dy, X, y)]
    if function.name in activ.INVERTIBLE:
        gradients.append(function.gradient_from_result(dy, y))
    for gradient in gradients:
        np.testing.assert_allclose(gradient, differences, atol=1e-7)


@each_function
def test_an_activation_is_pytorchs(function):
    torch = pytest.importorskip("torch")
    f = torch.nn.functional
    theirs = {
        "pass": torch.clone,
        "logistic": torch.sigmoid,
        "tanh": lambda x: 1.5 * torch.tanh(0.8 * x),
        "softrelu": f.softplus,
        "abs": torch.abs,
        "power": lambda x: f.relu(0.8 + 1.5 * x) ** 2.5,
        "clipped": lambda x: f.hardtanh(x, 0, 0.8),
        "leaky": lambda x: f.leaky_relu(x, 0.8),
        "elu": lambda x: f.elu(x, 0.8),
        "gelu_tanh": lambda x: f.gelu(x, approximate="tanh"),
    }.get(function.name) or getattr(f, function.name)
    points = X if function.name == "abs" else np.append(X, [0, 0.8])
    x = torch.tensor(points, requires_grad=True)
    theirs(x).sum().backward()
    np.testing.assert_allclose(function.value(points), theirs(x).detach(), atol=1e-13)
    np.testing.assert_allclose(function.gradient(np.ones(len(points)), points), x.grad, atol=1e-13)


def random_pooling(seed):
    """Returns an input of small integers, so with ties, its axes, and a dy."""
    rng = np.random.default_rng(seed)
    axes = []
    for _ in range(3):
        length, window = int(rng.integers(2, 8)), int(rng.integers(1, 6))
        window = min(window, length)
        axes.append(pool.Axis(length, window, int(rng.integers(window // 2 + 1)), int(rng.integers(1, 4))))
    x = rng.integers(-3, 3, (2, 2, *(axis.length for axis in axes))).astype(float)
    return x, axes, rng.normal(size=(2, 2, *(axis.outputs for axis in axes)))


def each_window(axes):
    """Yields each window's place, and its cells inside the image in row-major order."""
    for place in itertools.product(*(range(axis.outputs) for axis in axes)):
        starts = [at * axis.stride - axis.pad for at, axis in zip(place, axes, strict=True)]
        spans = [range(max(at, 0), min(at + axis.window, axis.length)) for at, axis in zip(starts, axes, strict=True)]
        yield place, list(itertools.product(*spans))


@pytest.mark.parametrize("seed", range(12))
def test_pooling_is_a_loop_over_windows(seed):
    x, axes, dy = random_pooling(seed)
    best, index = pool.maximum(x, axes)
    inside, whole = (pool.average(x, axes, counts_padding=each) for each in (False, True))
    ties = pool.gradient_at_ties(dy, x, axes)
    low, high = np.zeros(x.shape[2:]), np.zeros(x.shape[2:])
    for place, cells in each_window(axes):
        values, at = [x[1, 0][cell] for cell in cells], (1, 0, *place)
        winners = [cell for cell in cells if x[1, 0][cell] == max(values)]
        assert (best[at], np.unravel_index(index[at], x.shape[2:])) == (max(values), winners[0])
        assert inside[at] == pytest.approx(sum(values) / len(values))
        assert whole[at] == pytest.approx(sum(values) / math.prod(axis.window for axis in axes))
        for cell in winners:
            low[cell] += dy[at] if len(winners) == 1 else min(dy[at], 0)
            high[cell] += dy[at] if len(winners) == 1 else max(dy[at], 0)
    np.testing.assert_allclose((ties.low[1, 0], ties.high[1, 0]), (low, high), atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_only_a_winner_inside_its_window_is_a_right_index(seed):
    x, axes, dy = random_pooling(seed)
    index = np.random.default_rng(seed).integers(-1, x[0, 0].size + 1, dy.shape)
    index[0] = pool.maximum(x, axes, last_wins=True)[1][0]
    flags = pool.is_a_winner(x, axes, index)
    assert flags[0].all()
    for place, cells in each_window(axes):
        best = max(x[1, 1][cell] for cell in cells)
        winners = [np.ravel_multi_index(cell, x.shape[2:]) for cell in cells if x[1, 1][cell] == best]
        assert flags[1, 1][place] == (index[1, 1][place] in winners)


@pytest.mark.parametrize("seed", range(6))
def test_the_gradients_of_pooling_match_finite_differences(seed):
    x, axes, dy = random_pooling(seed)
    x, step = np.random.default_rng(seed).normal(size=(2, *x.shape))
    pairs = [(lambda x: pool.maximum(x, axes)[0], pool.scatter(dy, pool.maximum(x, axes)[1], axes))]
    for each in (False, True):
        gradient = pool.average_gradient(dy, axes, counts_padding=each)
        pairs.append((lambda x, each=each: pool.average(x, axes, counts_padding=each), gradient))
    for forward, dx in pairs:
        change = (forward(x + 1e-7 * step) - forward(x - 1e-7 * step)) / 2e-7
        assert (dx * step).sum() == pytest.approx((change * dy).sum(), abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_pooling_is_pytorchs(seed):
    torch = pytest.importorskip("torch")
    x, axes, dy = random_pooling(seed)
    _, windows, pads, strides = zip(*axes, strict=True)
    theirs = torch.tensor(x, requires_grad=True)
    y, index = torch.nn.functional.max_pool3d(theirs, windows, strides, pads, return_indices=True)
    np.testing.assert_array_equal(pool.maximum(x, axes), (y.detach(), index))
    (dx,) = torch.autograd.grad(y, theirs, torch.tensor(dy))
    np.testing.assert_allclose(pool.scatter(dy, index.numpy(), axes), dx, atol=1e-12)
    for each in (False, True):
        y = torch.nn.functional.avg_pool3d(theirs, windows, strides, pads, count_include_pad=each)
        (dx,) = torch.autograd.grad(y, theirs, torch.tensor(dy))
        np.testing.assert_allclose(pool.average(x, axes, counts_padding=each), y.detach(), atol=1e-12)
        np.testing.assert_allclose(pool.average_gradient(dy, axes, counts_padding=each), dx, atol=1e-12)


def reduced(algorithm, x):
    return reduce.extreme(algorithm, x)[0] if algorithm in reduce.EXTREMES else reduce.total(algorithm, x)


def test_worked_reductions():
    x = np.array([2.0, -4, 1, 2]).reshape(1, 4, 1)
    assert [reduced(name, x).item() for name in reduce.NAMES] == [1, -16, -4, 2, 4, 0.25, 9, 5]
    assert [reduce.extreme(name, x)[1].item() for name in reduce.EXTREMES] == [1, 0, 1]
    assert [at for at in range(-1, 6) if reduce.is_a_winner("max", x, np.array([[at]]))] == [0, 3]


def test_a_nan_loses_in_the_reference_and_may_win_in_a_kernel():
    x = np.array([np.nan, -3, -1, -2]).reshape(1, 4, 1)
    assert [each.item() for each in reduce.extreme("max", x)] == [-1, 2]
    assert [at for at in range(4) if reduce.is_a_winner("max", x, np.array([[at]]))] == [0, 2]


def test_a_long_row_is_summed_in_stretches():
    x = np.ones((1, 2**21 + 5, 1))
    x[0, -1] = -2
    assert [reduced(name, x).item() for name in ("sum", "prod")] == [2**21 + 2, -2]


@pytest.mark.parametrize("algorithm", reduce.NAMES)
def test_a_reduction_is_pytorchs(algorithm):
    torch = pytest.importorskip("torch")
    x = torch.randn(3, 11, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    order = {"amax": math.inf, "norm1": 1, "norm2": 2}.get(algorithm)
    name = {"min": "amin", "max": "amax"}.get(algorithm, algorithm)
    theirs = torch.linalg.vector_norm(x, order, dim=1) if order else getattr(x, name)(dim=1)
    np.testing.assert_allclose(reduced(algorithm, x.numpy()), theirs)
