"""A radius must never be lost in silence: each way out of a derivation either keeps it or is refused by name."""

import copy
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import numpy as np
import pytest
from deriving import derive, f32, normal, passes
from hipdriver.refs.derived import Derivation, NoRuleError, may_round
from hipdriver.refs.dtypes import F32
from numpy import asarray, zeros  # Bound before any derivation runs, so these are NumPy's own.


def assign_row(x):
    zeros((2, 4))[0] = x


def assign_element(x):
    zeros(4)[0] = x[0]


def add_in_place(x):
    plain = zeros(4)
    plain += x


def branch(x):
    return 1 if x[0] > x[0] * 1.0 else 0


REFUSED = [
    (asarray, "plain array"),
    (lambda x: asarray([x, x]), "plain array"),
    (lambda x: np.float32(x), "plain array"),
    (lambda x: float(x[0]), r"float\(\)"),
    (lambda x: complex(x[0]), r"float\(\)"),
    (lambda x: math.exp(x[0]), "math module"),
    (lambda x: math.fsum(x), "math module"),
    (lambda x: int(x[0] / x[0]), r"int\(\)"),
    (lambda x: bool(x[0] - x[0]), r"bool\(\)"),
    (lambda x: x[0].item(), "item"),
    (lambda x: x.tolist(), "tolist"),
    (lambda x: x.tobytes(), "tobytes"),
    (lambda x: x.view(np.int64), "view"),
    (lambda x: x.flat, "flat"),
    (lambda x: x.data, "data"),
    (lambda x: np.fromiter(x, float), "plain array"),
    (pickle.dumps, "pickle"),
    (np.vectorize(math.erf), "np.vectorize"),
    (np.frompyfunc(math.erf, 1, 1), "erf"),
    (assign_row, "plain array"),
    (assign_element, "plain array"),
    (add_in_place, "np.add into a plain array"),
    (branch, "`if`"),
    (lambda x: np.exp(x, out=zeros(4)), "np.exp into a plain array"),
    (lambda x: x.cumsum(out=zeros(4)), "np.cumsum into a plain array"),
    (lambda x: np.exp(x, where=x > 0), "`where=`"),
    (lambda x: np.add.at(zeros(4), [0, 1, 1, 2], x), "np.add.at into a plain array"),
    (lambda x: np.copyto(zeros(4), x), "np.copyto"),
    (lambda x: zeros(4).dot(x), "plain array"),
    (lambda x: np.multiply.at(x, [0], 2), "np.multiply.at"),
    (lambda x: np.add.reduceat(x, [0, 2]), "np.add.reduceat"),
    (lambda x: np.subtract.accumulate(x), "np.subtract.accumulate"),
    (lambda x: np.fft.fft(x), "np.fft.fft"),
    (lambda x: np.linalg.inv(x.reshape(2, 2)), "np.linalg.inv"),
    (lambda x: np.frexp(x), "np.frexp"),
    (lambda x: x.sum(dtype=np.float16), "dtype=float16"),
    (lambda x: x.var(mean=0), "`mean=`"),
    (lambda x: np.pad(x, 1, "mean"), "mode='mean'"),
    (lambda x: x[x > x * 1.0], "mask"),
    (lambda x: np.arange(4)[(x / x).astype(int)], "plain array"),
    (lambda x: x * 1j, "complex"),
    (lambda x: x.astype(complex), "complex"),
]


@pytest.mark.parametrize(("escape", "name"), REFUSED)
def test_a_way_out_is_refused_by_name(escape, name):
    with pytest.raises(NoRuleError, match=name):
        derive(lambda x: escape(x * 0.1), normal(4))


def into(make):
    def reference(x):
        out = make(4)
        out[:] = x
        return out

    return reference


def through_a_view(x):
    out = np.zeros((2, 2))
    view = out.T.swapaxes(0, 1).reshape(4)
    view += x
    return out.ravel()


def seen_by_a_view(x):
    out = np.zeros(4)
    view = np.asarray(out)[::-1]
    for position, element in enumerate(x):
        out[3 - position] = element
    return view


KEPT = [
    lambda x: np.asarray(x),
    lambda x: np.array(x, dtype=np.float64),
    lambda x: np.ascontiguousarray(x[::-1])[::-1],
    lambda x: np.array(list(x)),
    lambda x: np.stack([x, np.ones(4)])[0],
    lambda x: x.astype(np.float32).astype(float),
    lambda x: np.positive(x, out=np.empty(4)),
    lambda x: np.arange(4) * 0 + x,
    copy.deepcopy,
    into(lambda size: np.empty(size)),
    into(lambda size: np.ones(size, dtype=np.float32)),
    into(lambda size: np.full(size, -np.inf)),
    into(lambda size: np.zeros_like(np.arange(4.0))),
    through_a_view,
    seen_by_a_view,
]


@pytest.mark.parametrize("route", KEPT)
def test_a_way_through_keeps_the_radius(route):
    direct = derive(lambda x: x * 0.1, normal(4))
    routed = derive(lambda x: route(x * 0.1), normal(4))
    np.testing.assert_array_equal(routed.value, direct.value)
    np.testing.assert_array_equal(routed.bound, direct.bound)


def test_copies_and_single_numbers_share_nothing():
    def reference(x):
        x.copy()[:] = 0.1
        x[[0, 1]][:] = 0.1
        first = x[0]
        alias = first
        alias += 0.1
        x[0] = first
        return x

    expected = derive(reference, normal(4))
    assert expected.bound == 0
    np.testing.assert_array_equal(expected.value, normal(4))


def test_the_callers_input_is_not_changed():
    x = normal(4).astype(np.float64)
    derive(lambda x: np.negative(x, out=x), x)
    np.testing.assert_array_equal(x, normal(4))


def test_exact_values_convert_freely():
    def reference(x):
        count = int((x > 0).sum())
        if x.max() > 0 and (x * 0.1).max() > 0:
            return x[:count] * float(x[0])
        raise AssertionError

    x = np.array([1.5, -2, 3], f32)
    assert passes([2.25, -3], derive(reference, x))


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: np.sqrt(abs(asarray(x))),
        lambda x: x * np.sqrt(abs(asarray(x))),
        lambda x: [math.exp(each) for each in x],
        lambda x: np.full(4, math.exp(x[0])) * x,
        lambda x: into(lambda size: np.zeros(size))(math.exp(x[0])),
    ],
)
def test_arithmetic_on_exact_data_that_left_is_refused(reference):
    """The kernel rounds in that arithmetic too, and nothing would allow for it."""
    with pytest.raises(NoRuleError, match="computed from the plain numbers"):
        derive(reference, normal(4))


def test_index_arrays_made_in_a_reference_still_index():
    def reference(x):
        index = np.zeros(4, dtype=int)
        index[1:] = np.arange(3, 0, -1)
        index += np.ones(4, np.int32)
        index %= 4
        mask = np.ones(4, bool)
        mask[index[0]] = False
        assert [10, 20, 30, 40][index[2]] == 40
        assert np.unique(index).tolist() == [0, 1, 2, 3]
        assert np.arange(4)[index][mask].tolist() == [1, 3, 2]
        return x[index][mask][: index[3]]

    assert derive(reference, np.arange(4.0)).value.tolist() == [1, 3]


def test_a_plain_constant_can_be_given_a_rounding():
    """1 - beta ** step cancels, so a kernel that computes it in f32 is far more than a few roundings off."""
    beta, x = float(f32(0.999)), normal(50)
    kernel = x / (1 - f32(beta) ** 3)
    assert not passes(kernel, derive(lambda x: x / (1 - beta**3), x))
    assert passes(kernel, derive(lambda x: x / (1 - may_round(beta**3, "f32")), x))


def test_only_the_reference_sees_the_stand_ins():
    def reference(x):
        assert type(np.zeros(3)) is not np.ndarray
        assert type(np.random.default_rng(0).normal(size=3)) is np.ndarray
        assert type(np.tri(3)) is np.ndarray
        with ThreadPoolExecutor(1) as other_thread:
            assert other_thread.submit(lambda: type(np.zeros(3))).result() is np.ndarray
        raise KeyError

    with pytest.raises(KeyError):
        derive(reference, normal(4))
    assert type(np) is ModuleType
    assert np.zeros is zeros


def test_threads_run_their_own_derivations_at_once():
    both_inside = threading.Barrier(2)

    def run(size):
        with Derivation(F32, F32) as derivation:
            both_inside.wait(60)
            out = np.zeros(size)
            out[:] = derivation.input("x", normal(size)) * 0.1
            both_inside.wait(60)
        return derivation.operations

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, (3, 50))) == [3, 50]


def test_complex_inputs_are_refused():
    with pytest.raises(NoRuleError, match="complex"):
        Derivation(F32, F32).input("x", np.ones(3, complex))
