"""Each reference against something independent: worked values, a plain loop, finite differences, autograd."""

import itertools
import math

import numpy as np
import pytest
from hipdriver.core.buffer import Role
from hipdriver.core.trial import Contract
from hipdriver.ops import getitem_battery
from hipdriver.ops.gemm import Gemm
from hipdriver.ops.getitem import Getitem
from hipdriver.ops.softmax import Softmax
from hipdriver.ops.transpose import Transpose
from hipdriver.refs import gemm, getitem, softmax
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import BF16, C128, F16, F32, F64, U16


def trial_of(problem, data):
    """The inputs, and the first output's right values, put together from their blocks."""
    trial = problem.trial(data, np.random.default_rng(0), Contract())
    output = next(buffer for buffer in problem.buffers() if buffer.role is Role.OUTPUT)
    reference, value = trial.outputs[output.name], np.full(output.shape, np.nan, complex)
    for block in reference.blocks:
        value[block] = reference.expect(block).value
    return trial.inputs, value


def test_gemm_worked_values():
    a, b = np.array([[1.0, 2], [3, 4]]), np.array([[5.0, 6], [7, 8]])
    expected = gemm.reference(a, b, np.ones((2, 2)), 2, -1, F32, integers=True)
    assert (expected.value.tolist(), expected.bound) == ([[37, 43], [85, 99]], 0)
    assert gemm.reference(np.array([[2.0]]), np.array([[3.0]]), np.array([[np.nan]]), 1, 0, F32).value == 6
    assert gemm.reference(a * np.nan, b, np.ones((2, 2)), 0, 3, F32).value.tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize(("layout", "trans_a", "trans_b"), [*itertools.product(("row", "col"), range(3), range(3))])
def test_gemm_against_a_loop_over_memory(layout, trans_a, trans_b):
    spacing = {"lda": 7, "ldb": 6, "ldc": 8, "stride_a": 41, "stride_b": 0}
    problem = Gemm(C128, None, layout, 3, 4, 5, 2, trans_a, trans_b, 1 - 2j, 0.5j, **spacing)
    inputs, value = trial_of(problem, "random")
    memory, scalars = {}, problem.scalars()
    for buffer in problem.buffers():
        memory[buffer.name] = np.zeros(buffer.span, complex)
        buffer.within(memory[buffer.name])[...] = inputs[buffer.name]

    def at(name, z, row, col, trans=0):
        row, col = (col, row) if trans else (row, col)
        line, along = (row, col) if layout == "row" else (col, row)
        element = memory[name][z * scalars[f"stride_{name}"] + line * scalars[f"ld{name}"] + along]
        return element.conjugate() if trans == 2 else element

    for z, i, j in np.ndindex(2, 3, 4):
        total = sum(at("a", z, i, p, trans_a) * at("b", z, p, j, trans_b) for p in range(5))
        assert value[z, i, j] == pytest.approx((1 - 2j) * total + 0.5j * at("c", z, i, j), rel=1e-12)


def test_gemm_bound_holds_in_any_order_and_is_no_looser_than_derived():
    rng = np.random.default_rng(0)
    a, b = rng.random((600, 2500), np.float32), rng.random((2500, 3), np.float32)
    expected = gemm.reference(a, b, None, 1, 0, F32)
    exact = a.astype(float) @ b.astype(float)
    assert np.allclose(expected.value, exact, rtol=1e-13)
    assert np.allclose(expected.bound, 2 * (2500 + 16) * F32.roundoff * exact, rtol=1e-3)
    terms = a[:, None, :] * b.T
    for ordered in (terms, np.sort(terms), np.sort(terms)[..., ::-1]):
        assert compare(ordered.cumsum(axis=2)[..., -1], expected, F32).right.all()


@pytest.mark.parametrize("data", ["integers", "cancelling", "positive"])
@pytest.mark.parametrize(("dtype", "k"), [(F32, 40_000), (F16, 8200), (BF16, 32_768)], ids=str)
def test_whole_data_is_exact_at_any_k(dtype, k, data):
    trial = Gemm(dtype, m=2, n=3, k=k).trial(data, np.random.default_rng(0), Contract())
    (block,) = trial.outputs["c"].blocks
    expected = trial.outputs["c"].expect(block)
    a, b = (trial.inputs[name][0].astype(np.float32) for name in "ab")
    assert expected.bound == 0
    assert np.array_equal((a[:, None, :] * b.T).cumsum(axis=2)[..., -1], expected.value[0])
    assert np.abs(expected.value).max() < dtype.largest


@pytest.mark.parametrize(
    "problem",
    [
        Gemm(m=32, n=1, k=8193),
        Gemm(m=600, n=700, k=3, batch=2),
        Softmax(outer=2, length=300_000),
        Softmax(outer=1, length=40_000, inner=20),
        Transpose(U16, batch=2, rows=600, cols=500),
        Getitem(rows=3, width=270_000, dx_rows=2),
    ],
    ids=str,
)
def test_blocks_cover_large_outputs(problem):
    assert not np.isnan(trial_of(problem, problem.default_data()[0])[1]).any()


def test_softmax_worked_values():
    x = np.array([[0, 0], [-200, -200], [0, -np.inf], [math.log(3), 0]])[..., None]
    assert np.allclose(
        softmax.forward(x, None, 1, 0, F32, log=False).value[..., 0], [[0.5, 0.5]] * 2 + [[1, 0], [0.75, 0.25]]
    )
    assert softmax.forward(x, None, 1, 0, F32, log=True).value[2, :, 0].tolist() == [0, -np.inf]
    assert np.allclose(softmax.forward(x[:1], np.full((1, 2, 1), 3.0), 2, -1, F32, log=False).value, -2)
    y, dy = np.log([[[0.5], [0.5]]]), np.array([[[1.0], [0]]])
    assert np.allclose(softmax.backward(y, dy, None, 1, 0, F32, log=True, integers=False).value.ravel(), [0.5, -0.5])


@pytest.mark.parametrize("log", [False, True])
def test_softmax_gradient_by_finite_differences(log):
    x, dy = np.random.default_rng(0).standard_normal((2, 2, 5, 3))

    def forward(x):
        return softmax.forward(x, None, 1, 0, F64, log=log).value

    gradient = softmax.backward(forward(x), dy, None, 1, 0, F64, log=log, integers=False).value
    for place in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[place] = 1e-6
        assert gradient[place] == pytest.approx(((forward(x + step) - forward(x - step)) * dy).sum() / 2e-6, abs=1e-7)


def test_softmax_folds_its_modes_and_layouts():
    sizes = {"n": 2, "c": 3, "h": 4, "w": 5}
    assert Softmax(**sizes).fold() == (2, 3, 20)
    assert Softmax(**sizes, layout="NHWC").fold() == (40, 3, 1)
    assert Softmax(**sizes, mode="instance").fold() == (2, 60, 1)


def test_transpose_against_a_loop():
    problem = Transpose(F32, n=2, c=3, d=2, h=4, w=5, source="NCDHW")
    inputs, value = trial_of(problem, "positions")
    assert problem.fold() == (2, 3, 40)
    for n, c, d, h, w in np.ndindex(2, 3, 2, 4, 5):
        assert value[n, d, h, w, c] == inputs["x"][n, c, d, h, w]


def test_getitem_worked_values():
    index = np.array([[0, 0, -1, 2, -3]])
    expected = getitem.reference(np.array([2.0, 3, 4, 50, 60]), index, np.ones(2), (0,), (), F32, integers=True)
    assert expected.value.tolist() == [6, 5]
    assert getitem.errors(np.array([[0, -2, 1], [0, 3, 1]]), (2, 3)).tolist() == [0, -1]


GEOMETRIES = [Getitem(F64, **geometry) for geometry in getitem_battery._GEOMETRIES]


def selected(problem, x, index):
    """What the forward pass takes from x, in NumPy or in PyTorch, cut down to dy's shape."""
    key = [slice(None)] * len(problem.dx)
    for dim, values in zip(problem.dims, index, strict=True):
        key[dim] = values[: problem.dy[problem.axis]]
    return x[tuple(key)][tuple(slice(size) for size in problem.dy)]


@pytest.mark.parametrize("problem", GEOMETRIES, ids=str)
def test_getitem_is_the_gradient_of_numpy_indexing(problem):
    inputs, value = trial_of(problem, "random")
    gradient = np.zeros(math.prod(problem.dx))
    places = selected(problem, np.arange(gradient.size).reshape(problem.dx)[problem.views], inputs["index"])
    for place, term in zip(places.ravel(), inputs["dy"].ravel(), strict=True):
        gradient[place] += term
    assert np.allclose(value - inputs["dx"], gradient.reshape(problem.dx)[tuple(map(slice, value.shape))])


@pytest.mark.parametrize("problem", [each for each in GEOMETRIES if all(part[3] > 0 for part in each.slices)], ids=str)
def test_getitem_agrees_with_autograd(problem):
    torch = pytest.importorskip("torch")
    inputs, value = trial_of(problem, "random")
    x = torch.zeros(problem.dx, dtype=torch.float64, requires_grad=True)
    selected(problem, x[problem.views], torch.tensor(inputs["index"]).long()).backward(torch.tensor(inputs["dy"]))
    assert np.allclose(value - inputs["dx"], x.grad.numpy()[tuple(map(slice, value.shape))])
