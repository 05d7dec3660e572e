"""The norms' references, against loops, finite differences and PyTorch; and their bounds, against other methods."""

import itertools
import math

import numpy as np
import pytest
from hipdriver.core.references import evaluate, plain_values
from hipdriver.core.trial import Contract
from hipdriver.ops.norms import BatchNorm, GroupNorm, LayerNorm, RmsNorm
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import BF16, F16, F32, F64

EPS = 0.01
ROWS = {"dtype": F64, "rows": 3, "cols": 5, "eps": EPS}
IMAGES = {"dtype": F64, "n": 2, "c": 6, "spatial": 3, "eps": EPS}
STATISTICS = ("mean", "rstd")


def solved(problem, *left_out, **replaced):
    """Returns random inputs in float64, and the reference's outputs."""
    contract = Contract(left_out=frozenset(left_out))
    made = problem.make_inputs("random", np.random.default_rng(1), contract)
    inputs = {name: values.astype(np.float64) for name, values in made.items()} | replaced
    return inputs, plain_values(problem, inputs, contract)


def assert_close(outputs, wanted, tolerance=1e-12):
    for name, values in wanted.items():
        np.testing.assert_allclose(outputs[name], values, rtol=tolerance, atol=tolerance, err_msg=name)


def statistics_of(values):
    mean = sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / len(values)
    return mean, variance, 1 / math.sqrt(variance + EPS)


def test_rmsnorm_on_worked_values():
    given = {"x": np.array([[1.0, 3.0]]), "residual": np.array([[0.0, 4.0]]), "weight": np.array([5.0, -10.0])}
    _, outputs = solved(RmsNorm(dtype=F64, rows=1, cols=2, eps=75.0, with_residual=True), **given)
    assert_close(outputs, {"residual": [[1, 7]], "rstd": [0.1], "y": [[0.5, -7]]})


def test_layernorm_against_a_loop():
    inputs, outputs = solved(LayerNorm(**ROWS, with_x2=True))
    for row, values in enumerate(inputs["x"] + inputs["x2"]):
        mean, _, rstd = statistics_of(values)
        y = [(value - mean) * rstd * inputs["weight"][col] + inputs["bias"][col] for col, value in enumerate(values)]
        assert_close({name: each[row] for name, each in outputs.items()}, {"y": y, "mean": mean, "rstd": rstd})


def test_groupnorm_against_a_loop():
    inputs, outputs = solved(GroupNorm(**IMAGES, groups=3))
    for image, channel in itertools.product(range(2), range(6)):
        group = channel // 2
        mean, _, rstd = statistics_of([*inputs["x"][image, 2 * group], *inputs["x"][image, 2 * group + 1]])
        y = (inputs["x"][image, channel] - mean) * rstd * inputs["weight"][channel] + inputs["bias"][channel]
        found = {"y": outputs["y"][image, channel], **{name: outputs[name][image, group] for name in STATISTICS}}
        assert_close(found, {"y": y, "mean": mean, "rstd": rstd})


def test_bnorm_against_a_loop():
    inputs, trained = solved(BatchNorm(**IMAGES, momentum=0.25))
    _, inferred = solved(BatchNorm(**IMAGES, algorithm="inference"), **inputs)
    for channel in range(6):
        x = inputs["x"][:, channel]
        scale, bias, old_mean, old_var = (inputs[name][channel] for name in list(inputs)[1:])
        mean, variance, rstd = statistics_of(x.ravel())
        wanted = {
            "y": (x - mean) * rstd * scale + bias,
            "mean": mean,
            "rstd": rstd,
            "running_mean": 0.75 * old_mean + 0.25 * mean,
            "running_var": 0.75 * old_var + 0.25 * variance * 6 / 5,
        }
        assert_close(
            {name: each[:, channel] if name == "y" else each[channel] for name, each in trained.items()}, wanted
        )
        assert_close({"y": inferred["y"][:, channel]}, {"y": (x - old_mean) / math.sqrt(old_var + EPS) * scale + bias})


def test_inference_without_running_statistics_takes_those_of_the_batch():
    absent = ("running_mean", "running_var")
    inputs, inferred = solved(BatchNorm(**IMAGES, algorithm="inference", running=False), *absent)
    assert_close(solved(BatchNorm(**IMAGES, running=False), *absent, **inputs)[1], inferred)


def test_one_value_for_each_channel_has_a_variance_of_zero():
    inputs, outputs = solved(BatchNorm(dtype=F64, n=1, c=2, spatial=1, momentum=0.5), running_var=np.array([2.0, 4.0]))
    assert_close(outputs, {"running_var": [1, 2], "y": inputs["bias"].reshape(1, 2, 1)})


@pytest.mark.parametrize("left_out", [(), ("mean",), STATISTICS])
@pytest.mark.parametrize(("operator", "sizes"), [(RmsNorm, ROWS), (LayerNorm, ROWS), (BatchNorm, IMAGES)])
def test_gradients_against_finite_differences(operator, sizes, left_out):
    inputs, gradients = solved(operator(**sizes, direction="backward"), *left_out)
    forward, addends = operator(**sizes), ("residual", "x2")
    point = solved(forward, *addends)[0] | inputs

    def loss(name, step):
        return (solved(forward, *addends, **point | {name: point[name] + step})[1]["y"] * inputs["dy"]).sum()

    for gradient, values in gradients.items():
        steps = 1e-5 * np.eye(values.size).reshape(-1, *values.shape)
        slopes = [(loss(gradient[1:], step) - loss(gradient[1:], -step)) / 2e-5 for step in steps]
        assert_close(gradients, {gradient: np.reshape(slopes, values.shape)}, 1e-6)  # Saved statistics are in f32.


@pytest.mark.parametrize(
    ("problem", "function"),
    [
        (RmsNorm(**ROWS), lambda f, t: f.rms_norm(t["x"], (5,), t["weight"], EPS)),
        (LayerNorm(**ROWS), lambda f, t: f.layer_norm(t["x"], (5,), t["weight"], t["bias"], EPS)),
        (GroupNorm(**IMAGES, groups=2), lambda f, t: f.group_norm(t["x"], 2, t["weight"], t["bias"], EPS)),
        *(
            (
                BatchNorm(**IMAGES, algorithm=algorithm),
                lambda f, t, training=algorithm == "training": f.batch_norm(
                    t["x"], t["running_mean"], t["running_var"], t["scale"], t["bias"], training, 0.1, EPS
                ),
            )
            for algorithm in BatchNorm.algorithms
        ),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_against_pytorch(problem, function):
    torch = pytest.importorskip("torch")
    inputs, outputs = solved(problem, "residual", "x2")
    tensors = {name: torch.tensor(each, requires_grad="running" not in name) for name, each in inputs.items()}
    y = function(torch.nn.functional, tensors)
    assert_close(outputs, {"y": y.detach(), **{name: tensors[name] for name in outputs if name in tensors}})
    if "backward" in problem.directions and getattr(problem, "algorithm", "training") == "training":
        backward_inputs, gradients = solved(problem.with_fields(direction="backward"), *STATISTICS, **inputs)
        y.backward(torch.tensor(backward_inputs["dy"]))
        assert_close(gradients, {name: tensors[name[1:]].grad for name in gradients})


# Other methods, in float32. Each returns the mean and the variance of each row.


def serial(terms):
    return terms.cumsum(axis=1, dtype=np.float32)[:, -1:]


def two_passes(x):
    mean = serial(x) / x.shape[1]
    return mean, serial((x - mean) ** 2) / x.shape[1]


def pairwise(x):
    return x.mean(axis=1, keepdims=True), x.var(axis=1, keepdims=True)


def welford(x):
    mean, squares = np.zeros((2, len(x)), np.float32)
    for count, values in enumerate(x.T, 1):
        distance = values - mean
        mean = mean + distance / count
        squares = squares + distance * (values - mean)
    return mean[:, None], squares[:, None] / x.shape[1]


def shifted(x):
    """One pass over the distances from the first value."""
    offset, variance = one_pass(x - x[:, :1])
    return x[:, :1] + offset, variance


def merged(x):
    """Stretches of eight, each shifted by itself."""
    stretches = np.array_split(x, math.ceil(x.shape[1] / 8), axis=1)
    counts = np.array([stretch.shape[1] for stretch in stretches], np.float32)
    means, variances = (np.hstack(each) for each in zip(*map(shifted, stretches), strict=True))
    mean = (means * counts).sum(axis=1, keepdims=True) / x.shape[1]
    return mean, ((variances + (means - mean) ** 2) * counts).sum(axis=1, keepdims=True) / x.shape[1]


def one_pass(x):
    mean = serial(x) / x.shape[1]
    return mean, serial(x * x) / x.shape[1] - mean * mean


def scaled_first(x):
    mean = serial(x / x.shape[1])
    return mean, serial((x - mean) ** 2 / x.shape[1])


def forward_by(method):
    def run(inputs, eps):
        mean, variance = method(inputs["x"])
        rstd = 1 / np.sqrt(variance + eps)
        factor = rstd * inputs["weight"]
        return {"y": inputs["x"] * factor + (inputs["bias"] - mean * factor), "mean": mean[:, 0], "rstd": rstd[:, 0]}

    return run


def folded_backward(inputs, eps):
    """The mean is taken out of each sum afterwards, and dx is a linear function of dy and x."""
    x, dy, mean, rstd = inputs["x"], inputs["dy"], inputs["mean"][:, None], inputs["rstd"][:, None]
    gradient = dy * inputs["weight"]
    total = serial(gradient)
    slope = (total * mean - serial(gradient * x)) * rstd**3 / x.shape[1]
    dx = rstd * gradient + slope * x - (slope * mean + total * rstd / x.shape[1])
    return {"dx": dx, "dweight": serial((dy * (x * rstd - mean * rstd)).T)[:, 0], "dbias": serial(dy.T)[:, 0]}


def failures(run, dtype, strict, lengths=(1, 2, 7, 100, 1500), seeds=(0,), **fields):
    """Yields each length and data set on which a layernorm is wrong."""
    contract = Contract(strict=strict, left_out=frozenset({"x2"}))
    for cols, seed in itertools.product(lengths, seeds):
        problem = LayerNorm(dtype=dtype, rows=14, cols=cols, **fields)
        types = {buffer.name: buffer.dtype for buffer in problem.buffers()}
        for data in problem.usable_data(contract):
            inputs = problem.make_inputs(data, np.random.default_rng([seed, cols]), contract)
            with np.errstate(invalid="ignore"):
                outputs = run({name: each.astype(np.float32) for name, each in inputs.items()}, np.float32(problem.eps))
            for name, expected in evaluate(problem, inputs, contract).expected.items():
                assert outputs[name].dtype == np.float32
                if not compare(types[name].narrow(outputs[name]), expected, types[name]).right.all():
                    yield cols, data


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
@pytest.mark.parametrize("method", [two_passes, pairwise, welford, shifted, merged, scaled_first, one_pass])
def test_other_ways_to_a_variance_are_within_the_bound(method, dtype):
    assert not list(failures(forward_by(method), dtype, strict=method not in (scaled_first, one_pass)))


def test_welfords_method_may_lose_its_small_terms_on_a_long_sparse_row():
    problem, contract = LayerNorm(rows=1, cols=30000, eps=0.0), Contract(strict=True, left_out=frozenset({"x2"}))
    inputs = problem.make_inputs("unit", np.random.default_rng(0), contract)
    inputs["x"][0] = 0
    inputs["x"][0, [1, -1]] = 1, -1
    rstd = forward_by(welford)(inputs, np.float32(problem.eps))["rstd"]
    expected = evaluate(problem, inputs, contract).expected["rstd"]
    assert 300 * F32.roundoff < abs(rstd / expected.value - 1) < expected.bound / expected.value


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_strict_fails_a_variance_in_one_pass(dtype):
    cols = 7 if dtype == BF16 else 1000  # bf16 holds no spread far enough from 0 to show it in a long row.
    assert (cols, "far") in failures(forward_by(one_pass), dtype, strict=True, lengths=(cols,))


def test_a_backward_pass_may_fold_the_mean_out_of_its_sums():
    assert not list(failures(folded_backward, F32, strict=True, direction="backward"))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_every_element_of_every_data_set_is_judged(dtype, strict):
    for cols, left_out in itertools.product((1, 2, 2100), ((), ("x2",))):
        contract = Contract(strict=strict, left_out=frozenset(left_out))
        problem = LayerNorm(dtype=dtype, rows=7, cols=cols, with_x2=not left_out)
        for data in problem.usable_data(contract):
            inputs = problem.make_inputs(data, np.random.default_rng(0), contract)
            unjudged = [each.unjudged for each in evaluate(problem, inputs, contract).expected.values()]
            assert not any(unjudged), (problem, data)


@pytest.mark.parametrize(
    "problem",
    [
        LayerNorm(direction="backward", rows=2100, cols=500),
        GroupNorm(n=2, c=20, groups=5, spatial=27000),
        GroupNorm(n=33, c=4, groups=2, spatial=8000),
    ],
    ids=str,
)
def test_parts_give_the_values_and_the_bounds_of_the_whole(problem):
    inputs = problem.make_inputs("random", np.random.default_rng(0), Contract())
    whole = evaluate(problem, inputs, Contract()).expected
    references = problem.make_trial(inputs, Contract()).outputs
    assert max(len(reference.blocks) for reference in references.values()) > 4
    for name, reference in references.items():
        assert sum(whole[name].value[block].size for block in reference.blocks) == whole[name].value.size
        for block in reference.blocks:
            part = reference.expect(block)
            assert np.allclose(part.value, whole[name].value[block], rtol=1e-9, atol=1e-9)
            assert np.allclose(part.bound, whole[name].bound[block], rtol=0.05, atol=0)
