"""Number types, and the rule that decides whether an element is right."""

import numpy as np
import pytest
from hipdriver.refs.accuracy import Expected, compare, quantum
from hipdriver.refs.declared import EXACT, Rounding, ulps
from hipdriver.refs.dtypes import BF16, C64, F16, F32, F64, I32

NAN, INF = float("nan"), float("inf")


def is_right(got, value, bound, dtype=F16, **more):
    """Returns the verdict on one element, after checking that its error over its bound says the same."""
    comparison = compare(np.array([got], dtype.numpy), Expected(np.array([value]), bound, **more), dtype)
    assert (comparison.error_over_bound <= 1) == bool(comparison.right[0])
    return bool(comparison.right[0])


@pytest.mark.parametrize("dtype", [F16, F32, F64], ids=str)
def test_rounding_agrees_with_numpy(dtype):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(20_000) * 2.0 ** rng.integers(-30, 18, 20_000)
    with np.errstate(over="ignore"):
        assert np.array_equal(dtype.round(values), values.astype(dtype.numpy).astype(float))


def test_bf16_is_rounded_once():
    just_above_a_tie = 1 + 2.0**-8 + 2.0**-40
    assert BF16.round(np.array([just_above_a_tie, 257.0, 259.0])).tolist() == [1 + 2.0**-7, 256, 260]


@pytest.mark.parametrize(
    ("got", "value", "bound", "right"),
    [
        (2048, 2049.0, 0.0, True),  # A tie goes to the even neighbour,
        (2050, 2049.0, 0.0, False),  # and not to the odd one.
        (2050, 2049.0, 0.1, True),
        (2047, 2048.0, 0.1, False),  # Below a power of two the gap is half as wide.
        (2047, 2048.0, 0.6, True),
        (NAN, 1.0, 1e9, False),
        (INF, 1.0, 10.0, False),
        (INF, 70000.0, 1.0, True),
        (65504, 70000.0, 1.0, False),
        (-INF, -INF, 0.0, True),
        (INF, -INF, 0.0, False),
        (0, 3e-5, 0.0, True),  # A subnormal may be flushed,
        (0, 1e-4, 0.0, False),  # and a normal number may not.
        (5, NAN, 0.0, True),
    ],
)
def test_worked_values(got, value, bound, right):
    assert is_right(got, value, bound) == right


def test_a_nan_can_be_demanded():
    assert is_right(NAN, NAN, 0.0, judges_nan=True)
    assert not any(is_right(got, NAN, 1.0, judges_nan=True) for got in (0, 5, INF, -INF))


def test_integers_and_complex_numbers():
    assert is_right(2**30, 2.0**30, 0.0, I32)
    assert not is_right(2**30 + 1, 2.0**30, 0.0, I32)
    assert is_right(1 + 2j, 1 + 2.05j, 0.1, C64)
    assert not is_right(1 - 2j, 1 + 2j, 0.1, C64)


def test_bits_tell_zeros_apart():
    assert not compare(np.float32([0.0]), Expected(np.float32([-0.0])), F32).right[0]


@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
def test_the_quick_test_agrees_with_rounding_both_ends(dtype):
    rng = np.random.default_rng(1)
    count = 50_000
    value = 2.0 ** rng.integers(-4, 8, count) * (1 + rng.integers(-6, 7, count) * dtype.roundoff / 2)
    bound = value * dtype.roundoff * rng.integers(1, 9, count) / 4
    got = dtype.round(value * (1 + rng.integers(-5, 6, count) * dtype.roundoff))
    slow = (dtype.round(value - bound) <= got) & (got <= dtype.round(value + bound))
    assert 0.2 < slow.mean() < 0.8
    assert np.array_equal(compare(got.astype(dtype.numpy), Expected(value, bound), dtype).right, slow)


def test_declared_ulps():
    value = np.array([1.0])
    assert EXACT.bound(value, F32) == 0
    assert is_right(1 + 2 * 2.0**-23, 1.0, ulps(2).bound(value, F32), F32)
    assert not is_right(1 + 3 * 2.0**-23, 1.0, ulps(2).bound(value, F32), F32)
    with pytest.raises(ValueError, match="rounding alone"):
        ulps(0.1)


def test_the_helpers_for_sums_cover_f32_and_not_f16():
    terms = np.random.default_rng(2).random((4, 3000)).astype(np.float16).astype(float)
    bound = Rounding(F32.roundoff, F32.tiny).sum(terms)
    errors = {dtype: abs(terms.astype(dtype.numpy).cumsum(axis=1)[:, -1] - terms.sum(axis=1)) for dtype in (F32, F16)}
    assert (errors[F32] <= bound).all()
    assert (errors[F16] > bound).all()
    assert np.allclose(Rounding(F32.roundoff, F32.tiny).matmul(terms, np.ones((3000, 1)))[:, 0], bound)


def test_only_a_power_of_two_scales_exactly():
    assert [quantum(2, 0.75), quantum(0, 3), quantum(0.1, 0), quantum(3, 0)] == [0.25, 1, None, None]


@pytest.mark.parametrize(
    ("got", "dtype", "value", "bound", "used"),
    [
        (1.0, F16, 1 + 0.49 * 2**-10, 2**-20, 0),
        (1.0, F16, 1 + 2**-11 + 2**-22, 2**-20, 0.25),
        (1.0, F32, 1 + 2**-24 + 2**-21, 2**-20, 0.5),
        (3, I32, 3.75, 1.0, 0.25),
    ],
)
def test_the_bound_that_is_used_leaves_out_the_outputs_own_rounding(got, dtype, value, bound, used):
    comparison = compare(np.array([got], dtype.numpy), Expected(np.array([value]), bound), dtype)
    assert comparison.right.all()
    assert comparison.bound_used == used
