"""The four fp8 formats, and the rule that judges an output in one of them."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hipdriver.refs import dtypes
from hipdriver.refs.accuracy import Expected, compare, surely_wrong
from hipdriver.refs.dtypes import E4M3, E4M3FNUZ, E5M2, E5M2FNUZ, F32, FP8, natural_compute, widen

NAN, INF = math.nan, math.inf
FRACTION_BITS_AND_BIAS = {E4M3: (3, 7), E5M2: (2, 15), E4M3FNUZ: (3, 8), E5M2FNUZ: (2, 16)}
every_format = pytest.mark.parametrize("dtype", FP8, ids=str)


def decode(code, dtype):
    """Returns the value of one code, from the format's definition and without ml_dtypes."""
    fraction_bits, bias = FRACTION_BITS_AND_BIAS[dtype]
    sign = -1.0 if code >= 128 else 1.0
    exponent, fraction = divmod(code % 128, 2**fraction_bits)
    if dtype in (E4M3FNUZ, E5M2FNUZ) and code == 128:
        return NAN
    if dtype == E4M3 and code % 128 == 127:
        return NAN
    if dtype == E5M2 and exponent == 31:
        return NAN if fraction else sign * INF
    if exponent == 0:
        return sign * fraction / 2**fraction_bits * 2.0 ** (1 - bias)
    return sign * (1 + fraction / 2**fraction_bits) * 2.0 ** (exponent - bias)


def ladder(dtype):
    """Returns the finite values that are not negative, in the order of their codes."""
    values = np.array([decode(code, dtype) for code in range(128)])
    return values[np.isfinite(values)]


def is_right(actual, value, bound, dtype, **more):
    """Returns the verdict on one element, after checking that its error over its bound says the same."""
    comparison = compare(
        np.array([actual], float).astype(dtype.numpy), Expected(np.array([value], float), bound, **more), dtype
    )
    assert (comparison.error_over_bound <= 1) == bool(comparison.right[0])
    assert math.isfinite(comparison.max_error + comparison.squared_error + comparison.scale)
    return bool(comparison.right[0])


@every_format
def test_the_facts_follow_from_all_256_codes(dtype):
    values = np.array([decode(code, dtype) for code in range(256)])
    assert np.array_equal(widen(np.arange(256, dtype=np.uint8).view(dtype.numpy)), values, equal_nan=True)
    steps = ladder(dtype)
    fraction_bits = FRACTION_BITS_AND_BIAS[dtype][0]
    assert (dtype.size, dtype.precision) == (1, fraction_bits + 1)
    assert (dtype.smallest_subnormal, dtype.tiny, dtype.largest) == (steps[1], steps[2**fraction_bits], steps[-1])
    assert dtype.max_exponent == math.floor(math.log2(steps[-1]))
    assert dtype.has_infinity == np.isinf(values).any()
    assert dtype.has_negative_zero == (values[128] == 0)
    assert np.array_equal(dtype.ulp(steps[:-1]), np.diff(steps))
    assert natural_compute(dtype) == F32
    assert dtypes.BY_NAME[dtype.storage] is pickle.loads(pickle.dumps(dtype)) is dtype


@every_format
def test_each_tie_goes_to_the_even_code_and_its_neighbours_do_not(dtype):
    steps = ladder(dtype)
    below, above = steps[:-1], steps[1:]
    ties = (below + above) / 2
    even = np.where(np.arange(len(ties)) % 2 == 0, below, above)
    for sign in (1, -1):
        assert np.array_equal(widen(dtype.narrow(sign * ties)), sign * even)
        assert np.array_equal(widen(dtype.narrow(sign * np.nextafter(ties, 0))), sign * below)
        assert np.array_equal(widen(dtype.narrow(sign * np.nextafter(ties, INF))), sign * above)


@every_format
def test_rounding_every_f16_value_agrees_with_ml_dtypes(dtype):
    values = widen(np.arange(2**16, dtype=np.uint16).view(np.float16))
    values = values[~np.isnan(values)]
    theirs = widen(values.astype(dtype.numpy))
    ours = dtype.round(values)
    assert np.array_equal(ours, theirs, equal_nan=True)
    assert np.array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[theirs == 0]))


@every_format
def test_only_the_nearest_code_is_right_for_a_value_in_range(dtype):
    codes = np.arange(256, dtype=np.uint8).view(dtype.numpy)
    steps = ladder(dtype)
    for value in -(steps[:-1] + 0.4 * np.diff(steps)):
        right = compare(codes, Expected(np.full(256, value), 0.0), dtype).right
        assert set(widen(codes[right])) == {steps[steps < -value].max() * -1}


@every_format
def test_a_value_past_the_largest_may_saturate_or_overflow(dtype):
    overflow = INF if dtype.has_infinity else NAN
    for value in (dtype.largest * 2, INF):
        for sign in (1, -1):
            assert is_right(sign * dtype.largest, sign * value, 0.0, dtype, judges_nan=True)
            assert is_right(sign * overflow, sign * value, 0.0, dtype, judges_nan=True)
            assert not is_right(-sign * dtype.largest, sign * value, 0.0, dtype)
            assert not is_right(sign * ladder(dtype)[-2], sign * value, 0.0, dtype)
    assert not surely_wrong(dtype.narrow(np.array([dtype.largest])), Expected(np.array([1e9]), 0.0), dtype)


@every_format
def test_a_reference_that_clips_demands_saturation(dtype):
    assert not is_right(INF, dtype.largest, 1e-3, dtype)
    assert not is_right(NAN, dtype.largest, 1e-3, dtype)


def test_an_overflow_of_e5m2_is_the_infinity_of_its_sign():
    assert not is_right(NAN, 1e6, 0.0, E5M2)
    assert not is_right(-INF, 1e6, 0.0, E5M2)


@pytest.mark.parametrize(
    ("actual", "value", "bound", "right"),
    [
        (16, 17.0, 0.0, True),  # A tie goes to the even neighbour,
        (18, 17.0, 0.0, False),  # and not to the odd one.
        (18, 17.001, 0.0, True),
        (16, 17.001, 0.0, True),  # f16 rounds this value to the tie,
        (16, 17.01, 0.0, False),  # but not this one.
        (16, 17.01, 0.02, True),
        (NAN, 448.0, 15.0, False),
        (NAN, 448.0, 17.0, True),  # 465 rounds to more than the largest number.
        (NAN, 449.0, 0.0, True),  # AMD's software conversion overflows here,
        (448, 449.0, 0.0, True),  # and the others do not.
        (0, 2.0**-9, 0.0, False),  # A subnormal number may not be flushed.
        (-0.0, 2.0**-10, 0.0, True),
        (NAN, 1.0, 100.0, False),
        (5, NAN, 0.0, True),
    ],
)
def test_worked_values_in_e4m3(actual, value, bound, right):
    assert is_right(actual, value, bound, E4M3) == right


@every_format
def test_a_nan_can_be_demanded_of_fp8(dtype):
    assert is_right(NAN, NAN, 0.0, dtype, judges_nan=True)
    assert not is_right(dtype.largest, NAN, 1.0, dtype, judges_nan=True)


def test_ml_dtypes_is_imported_only_for_its_own_types():
    code = (
        "from hipdriver.refs.dtypes import *; import sys; F16.round(np.ones(1)); sys.exit('ml_dtypes' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
