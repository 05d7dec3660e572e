"""What the tests of derived bounds share: running a reference, judging an output, and sums in several orders."""

import numpy as np
from hipdriver.refs.accuracy import compare
from hipdriver.refs.derived import Derivation
from hipdriver.refs.dtypes import F32

f32 = np.float32


def derive(reference, *inputs, element=F32, compute=F32, strict=False, output=F32):
    """Returns what is expected of a reference's output. Only arrays of floats become tracked inputs."""
    derivation = Derivation(element, compute, strict)
    with derivation:
        returned = reference(*tracked(derivation, inputs))
    return derivation.expected(returned, output)


def tracked(derivation, inputs):
    return [
        derivation.input(f"input{position}", each) if isinstance(each, np.ndarray) and each.dtype.kind == "f" else each
        for position, each in enumerate(inputs)
    ]


def passes(output, expected, dtype=F32):
    assert np.shape(output) == expected.value.shape
    with np.errstate(all="ignore"):
        stored = np.atleast_1d(dtype.narrow(np.asarray(output)))
    return bool(compare(stored, expected, dtype).right.all())


def normal(*shape, seed=0, dtype=F32):
    """Returns float32 numbers that `dtype` holds."""
    return dtype.round(np.random.default_rng([seed, *shape]).normal(size=shape)).astype(f32)


def data_sets(rows, columns, dtype=F32, seed=0):
    """Returns the kinds of rows that a battery uses, by name, as float32 numbers that `dtype` holds."""
    generator = np.random.default_rng([seed, rows, columns])
    base = generator.normal(size=(rows, columns))
    is_live = generator.random((rows, columns)).argsort(-1) < 8
    outlier = base.copy()
    outlier[:, columns // 2] = 200
    sets = {
        "normal": base,
        "positive": np.abs(base),
        "sparse": base * is_live,
        "small": base / 512,
        "large": base * 64,
        "offset": base + 100,
        "rising": np.sort(base) + 3,
        "zero": base * 0,
        "constant": np.repeat(base[:, :1] * 10, columns, 1),
        "outlier": outlier,
        "integers": np.rint(base * 2),
    }
    return {name: dtype.round(values).astype(f32) for name, values in sets.items()}


def serial(terms):
    return np.cumsum(terms, -1, dtype=f32)[..., -1]


def backwards(terms):
    return serial(terms[..., ::-1])


def largest_first(terms):
    return serial(-np.sort(-terms))


def pairwise(terms):
    while terms.shape[-1] > 1:
        if terms.shape[-1] % 2:
            terms = np.concatenate([terms, np.zeros_like(terms[..., :1])], -1)
        terms = terms[..., ::2] + terms[..., 1::2]
    return terms[..., 0]


def truncating(terms):
    """Adds as a matrix unit does, cutting each partial sum off towards 0."""
    total = np.zeros(terms.shape[:-1], f32)
    for position in range(terms.shape[-1]):
        exact = total.astype(np.float64) + terms[..., position]
        nearest = exact.astype(f32)
        total = np.where(np.abs(nearest) > np.abs(exact), np.nextafter(nearest, f32(0)), nearest)
    return total


ORDERS = (serial, backwards, largest_first, pairwise, truncating)


def fma(a, b, c):
    return (np.asarray(a, np.float64) * b + c).astype(f32)


def fast_exp(x):
    """Returns exp as a GPU's fast intrinsic computes it: exp2 of a rounded product, with subnormals flushed."""
    with np.errstate(over="ignore"):
        result = np.exp2(x * f32(np.log2(np.e)))
    return np.where(result < F32.tiny, f32(0), result)
