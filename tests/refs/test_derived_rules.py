"""Each rule of derived bounds against NumPy in float32: the bound must hold that result, and little else."""

import math

import ml_dtypes
import numpy as np
import pytest
from deriving import ORDERS, data_sets, derive, f32, fma, normal, passes, serial, tracked
from hipdriver.refs.derived import Derivation, erf, may_round
from hipdriver.refs.dtypes import BF16, E4M3, F16, F32, F64, I8, I32, TF32
from numpy.lib.stride_tricks import sliding_window_view

PICKS = np.array([3, 0, 0, -1, 2, 3])


def assigned(x, y):
    out = np.zeros(x.shape)
    for row in range(len(x)):
        out[row] = x[row] * y[row]
        out[row, 1:] += x[row, :-1]
    out[out < -1] = -1
    return out


def scattered(x, y):
    out = np.ones((4, x.shape[1]), f32)
    np.add.at(out, PICKS, x * y)
    np.subtract.at(out, PICKS[::-1], y)
    return out


def scattered_maximum(x, y):
    out = np.full((4, x.shape[1]), -9.0)
    np.maximum.at(out, PICKS, x * y)
    return out


def one_hot(x, y):
    out = np.zeros_like(x)
    np.put_along_axis(out, (x * y).argmax(1, keepdims=True), 1, 1)
    return out


def nibbles(x, y):
    q = np.clip(np.rint(x * y * 3), 0, 15).astype(np.uint8)
    return q[:, ::2] | (q[:, 1::2] << 4)


# Each takes two arrays of shape (6, 10).
ROUNDING = {
    "add": lambda x, y: x + y - 0.1,
    "multiply": lambda x, y: -x * y * 0.3,
    "divide": lambda x, y: x / (abs(y) + 0.1),
    "reciprocal": lambda x, y: np.reciprocal(abs(x) + 0.5),
    "square": lambda x, y: np.square(x) + y**2,
    "cube": lambda x, y: x**3,
    "fourth power": lambda x, y: x**4,
    "negative power": lambda x, y: (abs(x) + 0.1) ** -0.75,
    "power of arrays": lambda x, y: (abs(x) + 0.1) ** y,
    "power of a constant": lambda x, y: 10**x,
    "roots": lambda x, y: np.sqrt(abs(x)) + np.cbrt(y),
    "hypot": lambda x, y: np.hypot(x, y),
    "exp": lambda x, y: np.exp(x * 3),
    "exp2": lambda x, y: np.exp2(x),
    "expm1": lambda x, y: np.expm1(x),
    "log": lambda x, y: np.log(abs(x)),
    "log2": lambda x, y: np.log2(abs(x)) + np.log10(abs(y)),
    "log1p": lambda x, y: np.log1p(abs(x)),
    "logaddexp": lambda x, y: np.logaddexp(x, y) + np.logaddexp2(0, y),
    "logaddexp.reduce": lambda x, y: np.logaddexp.reduce(x, 1),
    "sin": lambda x, y: np.sin(x * 3),
    "cos": lambda x, y: np.cos(np.radians(x * 90)),
    "tan": lambda x, y: np.tan(x / 4),
    "inverse trigonometry": lambda x, y: np.arcsin(x / 5) + np.arccos(y / 5) + np.arctan(x),
    "arctan2": lambda x, y: np.arctan2(x, y),
    "hyperbolic": lambda x, y: np.sinh(x) + np.cosh(y),
    "inverse hyperbolic": lambda x, y: np.arcsinh(x) + np.arccosh(abs(y) + 2) + np.arctanh(x / 5),
    "tanh": lambda x, y: np.tanh(x),
    "erf": lambda x, y: erf(x),
    "sum": lambda x, y: (x * y).sum(1, keepdims=True) + np.sum(x) + np.add.reduce(y),
    "masked sum": lambda x, y: x.sum(1, where=y > 0, initial=1.5),
    "mean": lambda x, y: x.mean(0) + np.mean(y, axis=(0, 1), dtype=np.float32),
    "average": lambda x, y: np.average(x, 1, weights=abs(y[0]) + 1),
    "var": lambda x, y: x.var(1, ddof=1) + y.std(1),
    "norm": lambda x, y: sum(np.linalg.norm(x, order, 1) for order in (None, 1, 3, np.inf)),
    "prod": lambda x, y: x.prod(1),
    "cumprod": lambda x, y: x.cumprod(0),
    "cumsum": lambda x, y: x.cumsum(1) + np.add.accumulate(y),
    "diff": lambda x, y: np.diff(x, 2),
    "trace": lambda x, y: np.trace(x, 1),
    "median": lambda x, y: np.median(x, 1),
    "matmul": lambda x, y: x @ y.T,
    "batched matmul": lambda x, y: x.reshape(2, 3, 10) @ y.reshape(1, 10, 6),
    "vectors": lambda x, y: x @ y[0] + x[1] @ y.T + np.vdot(x[:1], y[:1]) + np.vecdot(x, y),
    "dot": lambda x, y: np.dot(x, y.reshape(2, 10, 3)) + x[0].dot(2.5).sum(),
    "inner and outer": lambda x, y: np.inner(x, y) + np.outer(x[:, 0], y[:, 1]) + np.add.outer(x[:, 2], y[:, 3]),
    "tensordot": lambda x, y: np.tensordot(x.reshape(2, 3, 10), y.reshape(10, 3, 2), ([2, 1], [0, 1])),
    "einsum": lambda x, y: np.einsum("ik,jk,k->ji", x, y, x[0]),
    "einsum with dots": lambda x, y: np.einsum("...k,...k", x.reshape(2, 3, 10), y[:3]),
    "einsum of one": lambda x, y: np.einsum("iij->j", x.reshape(2, 2, 15)),
    "convolve": lambda x, y: np.convolve(x[0], y[0, :4], "same") + np.correlate(x[1], y[1, :4], "same"),
    "remainder": lambda x, y: x % 0.7 + np.fmod(y, 0.7) + x // 0.7,
    "round to decimals": lambda x, y: x.round(1),
    "assignment": assigned,
    "add.at": scattered,
    "maximum.at": scattered_maximum,
    "bincount": lambda x, y: np.bincount(PICKS % 4, x[:, 0], 5),
    "list": lambda x, y: np.array([[x[0, 0] * y[0, 0], 1], [0.1, y[0].sum()]]),
    "sum of a list": lambda x, y: np.sum([x, y * y], axis=0),
    "apply_along_axis": lambda x, y: np.apply_along_axis(lambda line: line / line.var(), 0, x),
    "out and where": lambda x, y: np.divide(x, y, out=np.ones_like(x), where=abs(y) > 0.5),
    "one hot": one_hot,
    "packing": nibbles,
}

EXACT = {
    "abs": lambda x, y: -abs(x),
    "maximum": lambda x, y: np.maximum(x, y) * (x > 0),
    "minimum": lambda x, y: np.fmin(np.minimum(x, 0.5), y),
    "clip": lambda x, y: x.clip(-0.5, abs(y)),
    "max": lambda x, y: np.minimum(x.max(1), np.min(y, axis=1, initial=-1.5)),
    "running maximum": lambda x, y: np.maximum.accumulate(x, 1),
    "where": lambda x, y: np.where((x > y) & ~(y >= 1) | (x < -1), x, y),
    "select": lambda x, y: np.select([x > 1, y <= 0], [x, y], 2),
    "copysign": lambda x, y: np.copysign(x, y),
    "sign": lambda x, y: np.sign(x),
    "floor": lambda x, y: np.stack([np.floor(x), np.ceil(x), np.rint(x), np.trunc(x)]),
    "logic": lambda x, y: np.logical_xor(x > 0, y != x).any(1) & (x < 2).all(1),
    "isfinite": lambda x, y: np.isfinite(x) & ~np.isnan(y),
    "count": lambda x, y: np.count_nonzero(x > y, 1) + (x > 0).sum(1),
    "to integers": lambda x, y: x.astype(np.int32) * 3 % 2,
    "to f16": lambda x, y: x.astype(np.float16),
    "to bf16": lambda x, y: x.astype(ml_dtypes.bfloat16),
    "argmax": lambda x, y: x.argmax(1) * 10 + np.argmin(y, 1) + x.argmax(),
    "sort": lambda x, y: np.sort(x, 0),
    "top k": lambda x, y: np.take_along_axis(y, np.argsort(-x)[:, :3], 1),
    "partition": lambda x, y: np.partition(x, 3)[:, 3],
    "argpartition": lambda x, y: np.argpartition(x, 3)[:, 3],
    "searchsorted": lambda x, y: np.searchsorted(np.sort(x[0]), y),
    "computed index": lambda x, y: y[np.arange(6), x.argmax(1)],
    "identity rows": lambda x, y: np.eye(10)[x.argmax(1)],
    "fancy index": lambda x, y: x[PICKS, None, ::-2][..., [0, 2]],
    "take": lambda x, y: x.take(PICKS * 5, 1, mode="clip"),
    "reshape": lambda x, y: x.T.reshape(5, -1).swapaxes(0, 1).flatten(),
    "transposes": lambda x, y: np.moveaxis(x.reshape(2, 3, 10).transpose(2, 0, 1), 0, 1).mT,
    "split": lambda x, y: np.concatenate(np.split(x, [3, 4], -1)[::-1], 1),
    "join": lambda x, y: np.vstack([np.hstack([x, y]), np.append(y, x, 1)]),
    "repeat": lambda x, y: np.tile(x.repeat(2, 0), (1, 2)),
    "pad": lambda x, y: np.pad(np.pad(x, ((1, 0), (2, 3)), constant_values=-np.inf), 2, "reflect"),
    "roll": lambda x, y: np.flip(np.roll(x, 3, 1), 0),
    "triangles": lambda x, y: np.triu(np.tril(x, 2), -1),
    "broadcast": lambda x, y: np.broadcast_to(np.expand_dims(x, 1), (6, 2, 10)),
    "windows": lambda x, y: sliding_window_view(x, (2, 3))[::2, ::2].max((-1, -2)),
    "like": lambda x, y: np.where(x > 0, np.full_like(x, 3), np.zeros_like(y)),
}
ALL = ROUNDING | EXACT


def in_float32(function, *inputs):
    with np.errstate(all="ignore"):
        return np.asarray(function(*[each.copy() for each in inputs])).astype(f32)


@pytest.mark.parametrize("name", ALL)
def test_float32_lies_within_a_narrow_bound(name):
    for seed in range(3):
        x, y = normal(6, 10, seed=seed), normal(6, 10, seed=seed + 10)
        expected = derive(ALL[name], x, y)
        assert not np.isnan(expected.value).any()
        assert passes(in_float32(ALL[name], x, y), expected)
        if name in EXACT:
            assert not np.any(expected.bound)
        else:
            assert np.max(expected.bound) <= 1000 * F32.roundoff * max(1, np.abs(expected.value).max())


@pytest.mark.parametrize("name", ALL)
def test_a_radius_is_passed_on(name):
    """The operands may be rounded to bf16, so every mixture of rounded and unrounded elements must pass."""
    generator = np.random.default_rng(0)
    for seed in range(4):
        inputs = normal(6, 10, seed=seed), normal(6, 10, seed=seed + 10)
        expected = derive(lambda x, y: ALL[name](may_round(x), may_round(y)), *inputs, element=BF16)
        assert np.isnan(expected.value).mean() < 0.5
        for share in (0, 0.5, 0.5, 1):
            mixed = [np.where(generator.random(x.shape) < share, BF16.narrow(x).astype(f32), x) for x in inputs]
            assert passes(in_float32(ALL[name], *mixed), expected)


@pytest.mark.parametrize("name", ALL)
def test_every_kind_of_data_passes(name):
    for (kind, x), y in zip(data_sets(6, 10).items(), data_sets(6, 10, seed=1).values(), strict=True):
        assert passes(in_float32(ALL[name], x, y), derive(ALL[name], x, y)), kind


@pytest.mark.parametrize("length", [1, 2, 33, 700])
@pytest.mark.parametrize("order", ORDERS)
def test_sums_pass_in_any_order(order, length):
    for (kind, x), y in zip(data_sets(4, length).items(), data_sets(4, length, seed=1).values(), strict=True):
        assert passes(order(x), derive(lambda x: x.sum(1), x)), kind
        assert passes(order(x * f32(1 / length)), derive(lambda x: x.mean(1), x)), kind
        products = order(x[:, None] * y)
        assert passes(products, derive(lambda x, y: x @ y.T, x, y)), kind
        assert passes(products, derive(lambda x, y: np.einsum("ik,jk", x, y), x, y)), kind
        assert passes(products, derive(lambda x, y: (x[:, None] * y).sum(-1), x, y)), kind


def test_sums_of_sums_may_be_added_as_one():
    """Equal terms round the same way each time, so one long sum is much further off than two short ones."""
    x = np.full((8, 64, 64), 0.1, f32) * normal(8, 1, 1)
    as_one = serial(x.reshape(8, -1))

    def in_a_loop(x):
        total = np.zeros(8)
        for row in range(64):
            total[:] += x[:, row].sum(-1)
        return total

    assert passes(as_one, derive(in_a_loop, x))
    assert passes(as_one, derive(lambda x: x.sum(2).sum(1), x))
    assert passes(as_one / 4096, derive(lambda x: x.mean(2).mean(1), x))


def test_an_accumulator_may_start_from_the_bias():
    x, bias = abs(normal(4, 500)) / 500, normal(4) * 1000
    total = bias
    for column in x.T:
        total = fma(column, column, total)
    assert passes(total, derive(lambda x, bias: np.einsum("ik,ik->i", x, x) + bias, x, bias))


def test_f64_allows_for_the_references_own_rounding():
    x = np.random.default_rng(0).normal(size=(4, 300))
    expected = derive(lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), x, element=F64, compute=F64, output=F64)
    weights = np.exp(x)
    assert passes(weights * (1 / weights.cumsum(1)[:, -1:]), expected, F64)
    assert not passes(expected.value.astype(f32), expected, F64)


def test_tf32_cuts_the_factors_only_when_it_is_declared():
    x = normal(5, 16)
    cut = (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(f32)
    assert passes(cut @ cut.T, derive(lambda x: x @ x.T, x, compute=TF32))
    assert not passes(cut @ cut.T, derive(lambda x: x @ x.T, x))


def test_integer_data_is_exact_through_sums_and_products():
    x = data_sets(5, 3000)["integers"]
    for reference in (
        lambda x: np.maximum(x @ x.T - 3 * x[:, :5], 0),
        lambda x: (x * x).sum(1) + x.cumsum(1)[:, -1],
        lambda x: may_round(x + x) @ x[0],
    ):
        assert derive(reference, x, element=BF16).bound == 0


def test_integer_data_is_not_exact_where_some_order_rounds():
    x = data_sets(5, 300)["integers"]
    cancelling = np.array([[3001, -3001, 1]], f32)
    assert derive(lambda x: x.mean(1), x).bound.all()
    assert derive(lambda x: (x * 4097) @ x.T * 5, x).bound.all()
    assert derive(lambda x: x.sum(1) * 9999, cancelling).bound.all()
    assert derive(lambda x: (x * x).sum(1), x * 3, compute=F16).bound.all()


def test_an_integer_kernel_is_exact_up_to_its_own_limit():
    x = np.full((2, 2000), 127.0)
    expected = derive(lambda x: x @ x.T, x, element=I8, compute=I32, output=I32)
    assert expected.bound == 0
    assert (expected.value == 2000 * 127**2).all()


def test_sparse_data_has_a_tight_bound_at_any_length():
    x = np.zeros((1, 200_000), f32)
    x[0, ::25_000] = abs(normal(8))
    for reference in (lambda x: x.sum(1), lambda x: x @ x[0], lambda x: x.cumsum(1)[:, -1]):
        expected = derive(reference, x)
        assert expected.bound <= 50 * F32.roundoff * expected.value


@pytest.mark.parametrize("mask", [-np.inf, -1e300, -1e30, -1e9, np.finfo(f32).min, np.finfo(np.float64).min])
@pytest.mark.parametrize("is_added", [False, True])
def test_a_mask_does_not_widen_the_bound(mask, is_added):
    is_live = np.tri(6, 10, dtype=bool)

    def scores(x):
        s = x @ np.eye(10) * 0.3
        s = s + np.where(is_live, 0, mask) if is_added else np.where(is_live, s, mask)
        return s - s.max(1, keepdims=True)

    softmax = derive(lambda x: np.exp(scores(x)) / np.exp(scores(x)).sum(1, keepdims=True), normal(6, 10))
    assert not np.isnan(softmax.value).any()
    assert softmax.bound.max() < 300 * F32.roundoff
    assert not softmax.bound[~is_live].any()
    logs = derive(lambda x: scores(x) - np.log(np.exp(scores(x)).sum(1, keepdims=True)), normal(6, 10))
    assert logs.bound[is_live].max() < 300 * F32.roundoff


def test_overflow_and_poles_are_not_judged():
    x = np.array([1, 100, -100], f32)
    assert np.isnan(derive(lambda x: np.exp(x) / (1 + np.exp(x)), x).value).tolist() == [False, True, False]
    assert np.isnan(derive(lambda x: 1 / (x * 0.1 - 10), x).value).tolist() == [False, True, False]
    assert np.isnan(derive(lambda x: np.sqrt(x), x).value).tolist() == [False, False, True]
    assert np.isnan(derive(lambda x: x.sum(), np.array([3e38, -3e38, 3e38], f32)).value)
    assert derive(lambda x: np.log(x - x), np.zeros(1)).value == -np.inf


def test_a_step_accepts_both_sides_only_at_its_edge():
    x = np.array([7.5, 7.4, -10.5], f32)
    expected = derive(lambda x: np.clip(np.rint(x / 3), -127, 127), x, output=I8)
    accepted = [
        [q for q in range(-9, 9) if passes(np.where(np.arange(3) == position, q, [2, 2, -3]), expected, I8)]
        for position in range(3)
    ]
    assert accepted == [[2, 3], [2], [-4, -3]]


def test_any_tied_position_is_right_unless_strict():
    x = np.array([[1, 5, 5, 2]], f32)
    for strict, right in ((False, [1, 2]), (True, [1])):
        expected = derive(lambda x: x.argmax(1), x, strict=strict, output=I32)
        assert [position for position in range(4) if passes([position], expected, I32)] == right


def test_an_uncertain_index_gives_the_hull_or_nothing():
    table = np.array([10, 20, 30, 40], f32)
    neighbours = derive(lambda x, table: table[(x / 3).astype(int)], np.array([6, 7], f32), table)
    assert neighbours.value.tolist() == [25, 30]
    assert neighbours.bound.tolist() == [5, 0]
    assert np.isnan(derive(lambda x, table: table[x.argmax()], np.array([1, 0, 0, 1], f32), table).value)


def test_may_round_covers_subnormals_and_leaves_overflow_unjudged():
    x = np.array([1.0003, 3e-6, 1e-9, 0.5, 65510, 1e5], f32)
    expected = derive(may_round, x, element=F16)
    assert np.isnan(expected.value).tolist() == [False] * 4 + [True] * 2
    assert expected.bound[3] == 0
    for stored in (x, F16.narrow(x), np.where(x < F16.tiny, 0, x)):
        assert passes(stored, expected)
    assert not passes(x * 1.001, expected)
    assert passes(x * 1.001, derive(lambda x: may_round(x * 1.0, "bf16"), x, element=F16))


def test_fp8_keeps_its_subnormals():
    x = np.array([0.3, 0.005, 400], f32)
    for reference in (lambda x: may_round(x, "e4m3"), lambda x: x.astype(ml_dtypes.float8_e4m3fn)):
        assert passes(E4M3.narrow(x), derive(reference, x))
        assert not passes(E4M3.narrow(x).astype(f32) * [1, 0, 1], derive(reference, x))


def test_outside_a_derivation_the_helpers_are_plain_functions():
    x = np.concatenate([np.linspace(-7, 7, 5001), [1e-200, np.inf, -np.inf]])
    assert may_round(x, "f16") is x
    np.testing.assert_allclose(erf(x), [math.erf(each) for each in x], rtol=1e-15)
    assert np.isnan(erf(np.nan))
    with pytest.raises(ValueError, match="f17"):
        may_round(x, "f17")


@pytest.mark.parametrize(
    ("reference", "summed"),
    [
        (lambda x, w: x.transpose(2, 0, 1).sum(0), [{2}, set()]),
        (lambda x, w: (x * w[:, 0]).var(-1), [{2}, {0}]),
        (lambda x, w: x.reshape(2, 3, -1).mean(2), [{1, 2}, set()]),
        (lambda x, w: x @ w, [{2}, {0}]),
        (lambda x, w: np.einsum("abk,kn->an", x, w), [{1, 2}, {0}]),
        (lambda x, w: np.pad(x, 1)[0, :, 1:].cumsum(0), [{1}, set()]),
        (lambda x, w: x.max(1) + w.min(), [set(), set()]),
    ],
)
def test_summed_axes_are_followed_back_to_the_inputs(reference, summed):
    with Derivation(F32, F32) as derivation:
        reference(*tracked(derivation, [normal(2, 6, 4), normal(4, 5)]))
    assert list(derivation.summed_axes.values()) == summed


def test_work_is_counted():
    with Derivation(F32, F32) as derivation:
        x, w = tracked(derivation, [normal(7, 4), normal(4, 5)])
        x @ w + 1
    assert derivation.operations == 2 * 7 * 5 * 4 + 7 * 5
    assert derivation.largest_array == 7 * 5


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: x[:, None] * x,
        lambda x: x[:, None] @ x[None],
        lambda x: np.einsum("i,j", x, x),
        lambda x: np.where(x[:, None] > 0, x, 0),
        lambda x: (x[:, None] > 0) & (x > 0),
        lambda x: np.repeat(x, len(x)),
        lambda x: np.tile(x, (len(x), 1)),
        lambda x: np.pad(x[None], len(x)),
        lambda x: np.zeros((len(x), len(x))),
        lambda x: np.eye(len(x)),
        lambda x: np.diag(x),
        lambda x: x[None][np.arange(len(x)) * 0],
    ],
)
def test_a_huge_array_is_refused_before_it_is_made(reference):
    derivation = Derivation(F32, F32, most_elements=10**6)
    x = derivation.input("x", np.ones(400_000))
    with pytest.raises(MemoryError, match="the limit is 1,000,000"), derivation:
        reference(x)
