"""Whole references against kernels simulated in float32: every right one must pass, and every wrong one be caught.

The kernels are model-written and model-labelled.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from deriving import backwards, data_sets, derive, f32, fast_exp, fma, normal, pairwise, passes, serial
from hipdriver.refs import gemm, softmax
from hipdriver.refs.derived import erf, may_round
from hipdriver.refs.dtypes import BF16, F16, F32, I8, I32

EPS = float(f32(1e-5))
LENGTHS = (1, 6, 40, 300)


@dataclass
class Family:
    """A reference and its kernels. Each takes x, and a kernel also takes a function that rounds to the element type."""

    reference: object
    right: dict
    wrong: dict
    output: object = None


def weights(x, seed=1):
    """Returns one number for each column, which every element type holds."""
    return normal(x.shape[-1], seed=seed, dtype=BF16).astype(np.float16).astype(f32)


def mean(terms, order=serial):
    return order(terms)[..., None] / f32(terms.shape[-1])


def welford(x):
    centre, squares = np.zeros((2, len(x)), f32)
    for count, column in enumerate(x.T, 1):
        step = column - centre
        centre = centre + step / f32(count)
        squares = fma(step, column - centre, squares)
    return centre[:, None], squares[:, None] / f32(x.shape[1])


def two_pass(x, order=serial):
    centre = mean(x, order)
    return centre, mean((x - centre) ** 2, order)


def one_pass(x):
    centre = mean(x)
    return centre, fma(-centre, centre, mean(x * x))


def normalised(x, centre, variance, eps=EPS):
    return (x - centre) / np.sqrt(variance + f32(eps))


def folded(x, centre, variance):
    rstd = 1 / np.sqrt(variance + f32(EPS))
    return fma(x, rstd, -centre * rstd)


def layernorm_by_hand(x):
    centred = x - x.sum(-1, keepdims=True) / x.shape[-1]
    return centred * (np.mean(centred**2, -1, keepdims=True) + EPS) ** -0.5


RIGHT_LAYERNORMS = {
    "serial": lambda x, narrow: normalised(x, *two_pass(x)),
    "pairwise": lambda x, narrow: normalised(x, *two_pass(x, pairwise)),
    "welford": lambda x, narrow: normalised(x, *welford(x)),
    "folded": lambda x, narrow: folded(x, *welford(x)),
}
WRONG_LAYERNORMS = {
    "unbiased": lambda x, narrow: normalised(x, mean(x), x.var(-1, keepdims=True, ddof=min(x.shape[1] - 1, 1))),
    "wrong eps": lambda x, narrow: normalised(x, *two_pass(x), eps=1e-6),
    "mean in f16": lambda x, narrow: normalised(x, mean(x).astype(np.float16), two_pass(x)[1]),
}


def online_softmax(x):
    """Returns each row's maximum and sum of exponentials, from one pass."""
    top, total = np.full(len(x), -np.inf, f32), np.zeros(len(x), f32)
    for column in x.T:
        new_top = np.maximum(top, column)
        total = fma(total, fast_exp(top - new_top), fast_exp(column - new_top))
        top = new_top
    return top[:, None], total[:, None]


def softmax_of(x):
    exponentials = np.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def attention(x):
    scores = np.where(np.tri(len(x), dtype=bool), x @ x[::-1].T * x.shape[1] ** -0.5, -np.inf)
    return may_round(softmax_of(scores)) @ x


def flash_attention(x, narrow, sees_ahead=0, rescales=True):
    scores = serial(x[:, None] * x[::-1]) / np.sqrt(f32(x.shape[1]))
    scores[~np.tri(len(x), k=sees_ahead, dtype=bool)] = -np.inf
    top, total, out = scores[:, :1], np.zeros((len(x), 1), f32), np.zeros_like(x)
    for key, value in enumerate(x):
        new_top = np.maximum(top, scores[:, key, None])
        correction, weight = fast_exp(top - new_top), fast_exp(scores[:, key, None] - new_top)
        total = total * correction + weight
        out = fma(narrow(weight), value, out * correction if rescales else out)
        top = new_top
    return out * (1 / total)


def cross_entropy(x):
    shifted = x - x.max(1, keepdims=True)
    return np.log(np.exp(shifted).sum(1)) - shifted[np.arange(len(x)), np.arange(len(x)) % x.shape[1]]


def labelled(x):
    return x[np.arange(len(x)), np.arange(len(x)) % x.shape[1]]


def rope(x):
    half = x.shape[1] // 2
    angle = np.outer(np.arange(len(x)) * 997, 10000.0 ** (-np.arange(half) / max(half, 1)))
    out = np.zeros((len(x), 2 * half + 1))
    out[:, :half] = x[:, :half] * np.cos(angle) - x[:, half : 2 * half] * np.sin(angle)
    out[:, half:-1] = x[:, :half] * np.sin(angle) + x[:, half : 2 * half] * np.cos(angle)
    return out


def rope_kernel(x, narrow_angle=lambda angle: angle, first_position=0):
    half = x.shape[1] // 2
    frequency = fast_exp(np.arange(half, dtype=f32) * (-np.log(f32(10000)) / f32(max(half, 1))))
    angle = narrow_angle((np.arange(len(x), dtype=f32)[:, None] * 997 + first_position) * frequency)
    left, right = x[:, :half], x[:, half : 2 * half]
    return np.hstack(
        [
            fma(left, np.cos(angle), -right * np.sin(angle)),
            fma(left, np.sin(angle), right * np.cos(angle)),
            x[:, :1] * 0,
        ]
    )


def scan_by_doubling(x, most_steps=99):
    x = x.copy()
    for step in range(min(x.shape[1].bit_length(), most_steps)):
        x[:, 2**step :] = x[:, 2**step :] + x[:, : -(2**step)]
    return x


TAPS = normal(7, dtype=BF16)


def convolution(x):
    padded = np.pad(x, ((0, 0), (3, 3)))
    out = np.zeros(x.shape)
    for tap in range(7):
        out += padded[:, tap : tap + x.shape[1]] * TAPS[tap]
    return out


def convolution_kernel(x, mode="constant"):
    return backwards(np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 0), (3, 3)), mode), 7, 1) * TAPS)


BETA1, BETA2 = float(f32(0.9)), float(f32(0.999))


def adam(gradient):
    first = BETA1 * weights(gradient) / 64 + (1 - BETA1) * gradient
    second = BETA2 * (weights(gradient, 2) / 64) ** 2 + (1 - BETA2) * gradient**2
    corrected = second / (1 - may_round(BETA2**3, "f32"))
    return -0.01 * first / (1 - BETA1**3) / (np.sqrt(corrected) + 1e-8)


def adam_kernel(gradient, step=3):
    old = weights(gradient) / 64
    first = fma(1 - f32(BETA1), gradient - old, old)
    second = f32(BETA2) * (weights(gradient, 2) / 64) ** 2 + (1 - f32(BETA2)) * gradient * gradient
    divisor = np.sqrt(second) / np.sqrt(1 - f32(BETA2) ** f32(step)) + f32(1e-8)
    return f32(-0.01) / (1 - f32(BETA1) ** f32(step)) * first / divisor


def largest(x):
    return np.maximum(abs(x).max(-1, keepdims=True), 1e-10)


def tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


RIGHT_SILUS = {
    "division": lambda x, narrow: x / (1 + fast_exp(-x)),
    "reciprocal": lambda x, narrow: x * (1 / (1 + fast_exp(-x))),
    "tanh": lambda x, narrow: x * fma(np.tanh(x / 2), 0.5, 0.5),
}
WRONG_SILUS = {
    "overflows": lambda x, narrow: x * (np.exp(x) / (1 + np.exp(x))),
    "hard": lambda x, narrow: x * np.clip(x / 6 + 0.5, 0, 1),
}

FAMILIES = {
    "rmsnorm": Family(
        lambda x: may_round(x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS)) * weights(x),
        right={
            "one rounding": lambda x, narrow: x * (weights(x) / np.sqrt(mean(x * x, pairwise) + f32(EPS))),
            "rounds before the weight": lambda x, narrow: narrow(normalised(x, 0, mean(x * x))) * weights(x),
        },
        wrong={
            "eps outside": lambda x, narrow: x / (np.sqrt(mean(x * x)) + f32(EPS)) * weights(x),
            "no eps": lambda x, narrow: normalised(x, 0, mean(x * x), eps=0) * weights(x),
            "drops the last": lambda x, narrow: (
                normalised(x, 0, mean(x * x * (np.arange(x.shape[1]) < 299))) * weights(x)
            ),
        },
    ),
    "layernorm": Family(
        lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPS),
        RIGHT_LAYERNORMS | {"one pass": lambda x, narrow: normalised(x, *one_pass(x))},
        WRONG_LAYERNORMS,
    ),
    "layernorm by hand": Family(
        layernorm_by_hand,
        RIGHT_LAYERNORMS | {"one pass": lambda x, narrow: normalised(x, *one_pass(x))},
        WRONG_LAYERNORMS,
    ),
    "rstd": Family(
        lambda x: 1 / np.sqrt(x.var(-1, keepdims=True) + EPS),
        right={
            "welford": lambda x, narrow: 1 / np.sqrt(welford(x)[1] + f32(EPS)),
            "one pass": lambda x, narrow: 1 / np.sqrt(one_pass(x)[1] + f32(EPS)),
        },
        wrong={"no eps": lambda x, narrow: 1 / np.sqrt(welford(x)[1])},
        output=F32,
    ),
    "silu": Family(lambda x: x / (1 + np.exp(-x)), RIGHT_SILUS, WRONG_SILUS),
    "silu by logaddexp": Family(lambda x: x * np.exp(-np.logaddexp(0, -x)), RIGHT_SILUS, WRONG_SILUS),
    "gelu": Family(
        lambda x: 0.5 * x * (1 + erf(x / np.sqrt(2))),
        right={"fused": lambda x, narrow: fma(x / 2, erf(x * f32(0.5**0.5)).astype(f32), x / 2)},
        wrong={"tanh form": lambda x, narrow: tanh_gelu(x)},
    ),
    "tanh gelu": Family(
        tanh_gelu,
        right={"sigmoid": lambda x, narrow: x / (1 + fast_exp(-x * fma(x * x, f32(0.0713548163), f32(1.5957691216))))},
        wrong={"quick": lambda x, narrow: x / (1 + np.exp(-1.702 * x))},
    ),
    "softmax": Family(
        softmax_of,
        right={"online": lambda x, narrow: fast_exp(x - online_softmax(x)[0]) * (1 / online_softmax(x)[1])},
        wrong={"no maximum": lambda x, narrow: np.exp(x) / np.exp(x).sum(-1, keepdims=True)},
    ),
    "attention": Family(
        attention,
        right={"flash": flash_attention},
        wrong={
            "sees one ahead": lambda x, narrow: flash_attention(x, narrow, sees_ahead=1),
            "no rescaling": lambda x, narrow: flash_attention(x, narrow, rescales=False),
        },
    ),
    "cross entropy": Family(
        cross_entropy,
        right={"online": lambda x, narrow: (online_softmax(x)[0] + np.log(online_softmax(x)[1]))[:, 0] - labelled(x)},
        wrong={"log of softmax": lambda x, narrow: -np.log(labelled(softmax_of(x)))},
    ),
    "rope": Family(
        rope,
        right={"fast table": lambda x, narrow: rope_kernel(x)},
        wrong={
            "angle in f16": lambda x, narrow: rope_kernel(x, lambda angle: angle.astype(np.float16).astype(f32)),
            "counts from 1": lambda x, narrow: rope_kernel(x, first_position=1),
        },
    ),
    "cumsum": Family(
        lambda x: x.cumsum(1),
        right={"doubling": lambda x, narrow: scan_by_doubling(x)},
        wrong={
            "stops at 256": lambda x, narrow: scan_by_doubling(x, most_steps=8),
            "sums in f16": lambda x, narrow: x.astype(np.float16).cumsum(1),
        },
    ),
    "top 1": Family(
        lambda x: softmax_of(x).argmax(1),
        right={
            "first": lambda x, narrow: x.argmax(1),
            "last": lambda x, narrow: x.shape[1] - 1 - x[:, ::-1].argmax(1),
        },
        wrong={"starts from 0": lambda x, narrow: np.maximum(x, 0).argmax(1) * (x.max(1) > 0) + (x.max(1) < 0)},
        output=I32,
    ),
    "convolution": Family(
        convolution,
        right={"backwards": lambda x, narrow: convolution_kernel(x)},
        wrong={"clamps": lambda x, narrow: convolution_kernel(x, "edge")},
    ),
    "adam": Family(
        adam,
        right={"as PyTorch": lambda x, narrow: adam_kernel(x)},
        wrong={"a step late": lambda x, narrow: adam_kernel(x, step=4)},
    ),
    "quantise": Family(
        lambda x: np.clip(np.rint(x / (largest(x) / 127)), -127, 127),
        right={"reciprocal": lambda x, narrow: np.rint(x * (127 / largest(x)))},
        wrong={"truncates": lambda x, narrow: np.trunc(x * (127 / largest(x)))},
        output=I8,
    ),
}


def failures(reference, kernels, element, output, strict=False):
    """Returns, for each kernel that fails, the lengths and data sets on which it does."""
    failed = {}
    for length in LENGTHS:
        for kind, x in data_sets(8, length, element).items():
            expected = derive(reference, x, element=element, strict=strict, output=output)
            for name, kernel in kernels.items():
                with np.errstate(all="ignore"):
                    stored = kernel(x, lambda values: element.narrow(values).astype(f32))
                if not passes(stored, expected, output):
                    failed.setdefault(name, []).append((length, kind))
    return failed


@pytest.mark.parametrize("element", [F32, F16, BF16], ids=str)
@pytest.mark.parametrize("name", FAMILIES)
def test_exactly_the_wrong_kernels_fail(name, element):
    family = FAMILIES[name]
    failed = failures(family.reference, family.right | family.wrong, element, family.output or element)
    assert {name: where for name, where in failed.items() if name in family.right} == {}
    assert failed.keys() == family.wrong.keys()


@pytest.mark.parametrize("name", ["layernorm", "layernorm by hand", "rstd"])
def test_strict_fails_only_the_one_pass_variance(name):
    failed = failures(FAMILIES[name].reference, FAMILIES[name].right, F32, F32, strict=True)
    assert failed.keys() == {"one pass"}
    assert "offset" in {kind for _, kind in failed["one pass"]}


@pytest.mark.parametrize("length", [16, 1024])
def test_the_bounds_are_close_to_the_hand_derived_ones(length):
    a, b = normal(8, length), normal(length, 8)
    ratio = derive(lambda a, b: a @ b, a, b).bound / gemm.reference(a, b, None, 1, 0, F32).bound
    assert 0.99 < ratio.min() <= ratio.max() < 1.01
    by_hand = softmax.forward(a[:, :, None], None, 1, 0, F32, log=False).bound[:, :, 0]
    assert 0.5 < np.median(derive(softmax_of, a).bound / by_hand) < 2
