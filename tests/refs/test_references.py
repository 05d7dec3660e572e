"""Each reference against something independent: worked values, a plain loop, finite differences, autograd."""

import math

import numpy as np
import pytest
from hipdriver.refs import gemm, getitem, softmax
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import F32, F64


@pytest.fixture
def saved(cli, tmp_path):
    """Runs a command on the simplest built-in kernels. Returns each case's problem with the arrays of each data set."""

    def run(command, *solutions):
        chosen = [f"--solution {name}" for name in solutions]
        outcome = cli(command, *chosen, "--save saved -t 0 --device cpu --format jsonl")
        assert outcome.code == 0, outcome
        return [
            (record["problem"], dict(np.load(tmp_path / "saved" / f"{record['id']}-{row['data']}.npz")))
            for record in outcome.records
            for row in record["data"]
        ]

    return run


def test_gemm_worked_values():
    a, b = np.array([[1.0, 2], [3, 4]]), np.array([[5.0, 6], [7, 8]])
    expected = gemm.reference(a, b, np.ones((2, 2)), 2, -1, F32, integers=True)
    assert (expected.value.tolist(), expected.bound) == ([[37, 43], [85, 99]], 0)
    assert gemm.reference(np.array([[2.0]]), np.array([[3.0]]), np.array([[np.nan]]), 1, 0, F32).value == 6
    assert gemm.reference(a * np.nan, b, np.ones((2, 2)), 0, 3, F32).value.tolist() == [[3, 3], [3, 3]]


def test_gemm_against_a_loop(saved):
    """The saved a and b are transposed already, but not conjugated."""
    cases = saved(
        "gemm --dtype c128 -m 3 -n 4 -k 5 --batch 2 --layout row,col --trans-a N,T,C --trans-b N,T,C --alpha 1-2j "
        "--beta 0.5j --lda 7 --ldb 6 --ldc 8 --stride-a 41 --stride-b 0 --data random",
        "gemm_plain",
    )
    assert len(cases) == 18
    for problem, arrays in cases:
        a = arrays["a"].conj() if problem["trans_a"] == 2 else arrays["a"]
        b = arrays["b"].conj() if problem["trans_b"] == 2 else arrays["b"]
        assert np.array_equal(b[0], b[1])
        for z, i, j in np.ndindex(2, 3, 4):
            total = sum(a[z, i, p] * b[z, p, j] for p in range(5))
            wanted = (1 - 2j) * total + 0.5j * arrays["c"][z, i, j]
            assert arrays["c_reference"][z, i, j] == pytest.approx(wanted, rel=1e-12)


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


@pytest.mark.parametrize(
    ("dtype", "k", "largest"), [("f32", 40_000, 3e38), ("f16", 8200, 65504), ("bf16", 32_768, 3e38)]
)
def test_integer_data_is_exact_in_f32_at_any_k(saved, dtype, k, largest):
    cases = saved(f"gemm --dtype {dtype} -m 2 -n 3 -k {k} --data integers,cancelling,positive", "gemm_plain")
    assert len(cases) == 3
    for _, arrays in cases:
        a, b = (arrays[name][0].astype(np.float32) for name in "ab")
        assert not arrays["c_bound"].any()
        assert np.array_equal((a[:, None, :] * b.T).cumsum(axis=2)[..., -1], arrays["c_reference"][0])
        assert np.abs(arrays["c_reference"]).max() < largest


@pytest.mark.parametrize(
    ("command", "solution", "output"),
    [
        ("gemm -m 32 -n 1 -k 8193", "gemm_plain", "c"),
        ("gemm -m 600 -n 700 -k 3 --batch 2", "gemm_plain", "c"),
        ("softmax -F 1 --outer 2 --length 300000", "softmax_plain", "y"),
        ("softmax -F 1 --outer 1 --length 40000 --inner 20", "softmax_plain", "y"),
        ("transpose --batch 2 --rows 600 --cols 500", "transpose_plain", "y"),
        ("getitem --rows 3 --width 270000 --dx-rows 2", "getitem_plain", "dx"),
    ],
)
def test_a_reference_that_is_worked_out_in_blocks_covers_the_whole_output(saved, command, solution, output):
    data = "positions" if solution == "transpose_plain" else "random"
    ((_, arrays),) = saved(f"{command} --data {data}", solution)
    reference = arrays[f"{output}_reference"]
    assert np.allclose(arrays[f"{output}_output"], reference, rtol=0.1, atol=1e-3 * np.median(np.abs(reference)))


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


def test_softmax_folds_its_modes_and_layouts(cli):
    command = "softmax -n 2 -c 3 -H 4 -W 5 -F 1 --mode channel,instance --layout NCHW,NHWC"
    problems = [record["problem"] for record in cli(command, "--dry-run --device cpu --format jsonl").records]
    assert {(each["mode"], each["layout"]): (each["outer"], each["length"], each["inner"]) for each in problems} == {
        ("channel", "NCHW"): (2, 3, 20),
        ("channel", "NHWC"): (40, 3, 1),
        ("instance", "NCHW"): (2, 60, 1),
        ("instance", "NHWC"): (2, 60, 1),
    }


def test_transpose_against_a_loop(saved):
    ((problem, arrays),) = saved("transpose -n 2 -c 3 -D 2 -H 4 -W 5 --from NCDHW --data positions", "transpose_plain")
    assert (problem["batch"], problem["rows"], problem["cols"]) == (2, 3, 40)
    for n, c, d, h, w in np.ndindex(2, 3, 2, 4, 5):
        assert arrays["y_reference"][n, d, h, w, c] == arrays["x"][n, c, d, h, w]


def test_getitem_worked_values():
    index = np.array([[0, 0, -1, 2, -3]])
    expected = getitem.reference(np.array([2.0, 3, 4, 50, 60]), index, np.ones(2), (0,), (), F32, integers=True)
    assert expected.value.tolist() == [6, 5]
    assert getitem.errors(np.array([[0, -2, 1], [0, 3, 1]]), (2, 3)).tolist() == [0, -1]


GEOMETRIES = """op;dtype;dy;indices;dx;dims;slices
getitem;f64;9;9;6;0;
getitem;f64;9x2x3;9;6x4x3;0;
getitem;f64;9x2x3;9;6x2x5;0;
getitem;f64;5x12x3;12,12;5x7x9x3;1,2;
getitem;f64;5x12x3;12,12;5x7x9x3;2,1;
getitem;f64;4x35;35;4x6;1;
getitem;f64;11x3x2;11,11;4x3x5x2;0,2;
getitem;f64;13;13,13,13,13,13;2x3x4x3x2;0,1,2,3,4;
getitem;f64;2x3x2x7x5;7;2x3x2x4x5;3;
getitem;f64;8x5;8;20x12;0;1x2x12x2,0x3x17x3
getitem;f64;8x4;8;20x12;0;1x10x0x-3,0x-1x4x-2
"""


@pytest.fixture
def getitem_cases(saved, write):
    table = write("geometries.csv", GEOMETRIES)
    cases = saved(f"sweep {table} --data random", "getitem_plain")
    assert len(cases) == GEOMETRIES.count("getitem")
    return cases


def integers(text, separator):
    return [int(part) for part in text.split(separator)]


def forward_pass(problem, x, index):
    """Returns what indexing takes from x, in NumPy or in PyTorch, cut down to dy's shape."""
    view = [slice(None)] * x.ndim
    for text in filter(None, problem["slices"].split(",")):
        dim, start, end, step = integers(text, "x")
        view[dim] = slice(start, end, step)
    key = [slice(None)] * x.ndim
    for dim, values in zip(integers(problem["dims"], ","), index, strict=True):
        key[dim] = values
    return x[tuple(view)][tuple(key)][tuple(slice(size) for size in integers(problem["dy"], "x"))]


def assert_adds(gradient, arrays):
    """The saved dx leaves out the columns that dy is too narrow to reach."""
    added = arrays["dx_reference"] - arrays["dx"]
    assert np.allclose(added, gradient[tuple(slice(size) for size in added.shape)])


def test_getitem_is_the_gradient_of_numpy_indexing(getitem_cases):
    for problem, arrays in getitem_cases:
        shape = integers(problem["dx"], "x")
        gradient = np.zeros(math.prod(shape))
        places = forward_pass(problem, np.arange(gradient.size).reshape(shape), arrays["index"])
        for place, term in zip(places.ravel(), arrays["dy"].ravel(), strict=True):
            gradient[place] += term
        assert_adds(gradient.reshape(shape), arrays)


def test_getitem_agrees_with_autograd(request):
    torch = pytest.importorskip("torch")
    for problem, arrays in request.getfixturevalue("getitem_cases")[:-1]:  # PyTorch has no negative steps.
        x = torch.zeros(integers(problem["dx"], "x"), dtype=torch.float64, requires_grad=True)
        forward_pass(problem, x, torch.tensor(arrays["index"]).long()).backward(torch.tensor(arrays["dy"]))
        assert_adds(x.grad.numpy(), arrays)
