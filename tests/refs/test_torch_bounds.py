"""References that are written in PyTorch, against PyTorch itself and against their NumPy spellings."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import hipdriver
import numpy as np
import pytest
from deriving import data_sets, derive, normal, passes
from hipdriver.refs import activ, norms
from hipdriver.refs.derived import Derivation, NoRuleError, may_round
from hipdriver.refs.dtypes import BF16, BY_NAME, F16, F32, F64, I64, natural_compute

torch = pytest.importorskip("torch")

import torch.nn.functional as F  # noqa: E402
from hipdriver.torch_refs.calls import call_with_bounds  # noqa: E402
from hipdriver.torch_refs.plain import call_on_tensors  # noqa: E402
from torch_references import CASES, ROUNDS_INSIDE, eager_attention, llama_rmsnorm, llama_rotary, swiglu  # noqa: E402


def as_tuple(returned):
    return tuple(returned) if isinstance(returned, tuple | list) else (returned,)


def type_of(tensor):
    return BY_NAME.get(str(tensor.dtype).removeprefix("torch."), I64)


def real(function, inputs, dtype):
    """Returns PyTorch's own results."""
    return as_tuple(function(*[torch.tensor(each).to(getattr(torch, dtype.storage)) for each in inputs]))


def derive_all(function, inputs, dtype, output_types, strict=False):
    derivation = Derivation(dtype, natural_compute(dtype), strict)
    with derivation:
        returned = call_with_bounds(
            lambda *tensors: dict(enumerate(as_tuple(function(*tensors)))),
            [(derivation.input(f"input{number}", each), dtype) for number, each in enumerate(inputs)],
            dict(enumerate(output_types)),
        )
    return [derivation.expected(returned[number], each) for number, each in enumerate(output_types)]


def derive_one(function, *inputs, dtype=F32, output=None, strict=False):
    return derive_all(function, inputs, dtype, [output or dtype], strict)[0]


def inputs_of(name, dtype):
    return [normal(*shape, seed=number, dtype=dtype) for number, shape in enumerate(CASES[name][1:])]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in CASES for dtype in (F32, F16, BF16) if dtype == F32 or name not in ROUNDS_INSIDE],
    ids=str,
)
def test_pytorchs_own_results_are_within_tight_bounds(name, dtype):
    function, inputs = CASES[name][0], inputs_of(name, dtype)
    results = real(function, inputs, dtype)
    derived = derive_all(function, inputs, dtype, [type_of(result) for result in results])
    for number, (result, expected) in enumerate(zip(results, derived, strict=True)):
        assert passes(result.double().numpy(), expected, type_of(result)), number
        if result.numel():
            assert np.isnan(expected.value).mean() < 0.1, number
            scale = np.nanmax(np.abs(expected.value))
            assert np.median(expected.bound) <= {F32: 1e-4, F16: 0.02, BF16: 0.16}[dtype] * scale, number


@pytest.mark.parametrize("name", [name for name in CASES if name != "to_fp8"])
def test_values_are_those_of_pytorch_in_float64(name, monkeypatch):
    function, inputs = CASES[name][0], [each.astype(np.float64) for each in inputs_of(name, F32)]
    # These references widen to float32, which would narrow here.
    monkeypatch.setattr(torch, "float32", torch.float64)
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    torch.set_default_dtype(torch.float64)
    try:
        results = real(function, inputs, F64)
        derived = derive_all(function, inputs, F64, [type_of(result) for result in results])
    finally:
        torch.set_default_dtype(torch.float)
    monkeypatch.undo()
    plain = as_tuple(call_on_tensors(function, *inputs))
    for result, expected, values in zip(results, derived, plain, strict=True):
        np.testing.assert_allclose(expected.value, result.numpy(), rtol=1e-11, atol=1e-13)
        np.testing.assert_allclose(values, result.numpy(), rtol=1e-11, atol=1e-13)


# The same bounds as in NumPy.


def numpy_softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def numpy_log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def numpy_rmsnorm(x, y):
    return y[0] * may_round(x * norms.inverse_rms(x, 1e-6))


def in_place_variance(x, y):
    x -= x.mean(-1, keepdim=True)
    return x.mul_(x).mean(-1)


SPELLINGS = {
    "softmax": (lambda x, y: F.softmax(x, -1), lambda x, y: numpy_softmax(x)),
    "log_softmax": (lambda x, y: x.log_softmax(1), lambda x, y: numpy_log_softmax(x)),
    "variance": (lambda x, y: x.var(1), lambda x, y: x.var(1, ddof=1)),
    "layer_norm": (
        lambda x, y: F.layer_norm(x, (24,), y[0], y[1]),
        lambda x, y: norms.affine(norms.normalise(x, 1, 1e-5).values, y[0], y[1]),
    ),
    "linear": (lambda x, y: F.linear(x, y, y[:, 0]), lambda x, y: x @ y.T + y[:, 0]),
    "einsum": (lambda x, y: torch.einsum("ik,jk->ij", x, y), lambda x, y: np.einsum("ik,jk->ij", x, y)),
    "gelu": (lambda x, y: F.gelu(x), lambda x, y: activ.gelu(x)),
    "gelu_tanh": (lambda x, y: F.gelu(x, approximate="tanh"), lambda x, y: activ.gelu_tanh(x)),
    "erf": (lambda x, y: hipdriver.erf(x), lambda x, y: hipdriver.erf(x)),
    "relu_of_product": (lambda x, y: (x @ y.T).relu().t(), lambda x, y: np.maximum(x @ y.T, 0).T),
    "cumsum": (lambda x, y: x.cumsum(-1), lambda x, y: x.cumsum(-1)),
    "widened": (lambda x, y: (x.float() * y + 1).to(x.dtype), lambda x, y: x * y + 1),
}
"""Each has a single rounding to the element type, at its end."""
ONLY_IN_F32 = {
    "rmsnorm": (lambda x, y: llama_rmsnorm(x, y[0]), lambda x, y: y[0] * (x * norms.inverse_rms(x, 1e-6))),
    "sigmoid": (lambda x, y: 1 / (1 + torch.exp(-x)), lambda x, y: 1 / (1 + np.exp(-x))),
    "in_place_variance": (in_place_variance, lambda x, y: x.var(1)),
    "attention": (
        lambda x, y: F.scaled_dot_product_attention(x[None], y[None], y[None])[0],
        lambda x, y: numpy_softmax(x @ y.T * 24**-0.5) @ y,
    ),
    "may_round": (lambda x, y: hipdriver.may_round(x * y, "bf16") * y, lambda x, y: may_round(x * y, "bf16") * y),
    "cast": (lambda x, y: (x * y).bfloat16() * y, lambda x, y: may_round(x * y, "bf16") * y),
}
ONLY_IN_BF16 = {
    "rmsnorm": (lambda x, y: llama_rmsnorm(x, y[0]), numpy_rmsnorm),
    "swiglu": (lambda x, y: swiglu(torch.cat([x, y], -1)), lambda x, y: may_round(activ.silu(x)) * y),
    "may_round": (lambda x, y: hipdriver.may_round(x * y) * y, lambda x, y: may_round(x * y) * y),
    "widened": (lambda x, y: hipdriver.may_round(x.float() * y) * y, lambda x, y: may_round(x * y) * y),
}


@pytest.mark.parametrize(
    ("in_torch", "in_numpy", "dtype"),
    [
        pytest.param(*pair, dtype, id=f"{name}-{dtype}")
        for table, dtype in ((SPELLINGS | ONLY_IN_F32, F32), (SPELLINGS, F16), (ONLY_IN_BF16, BF16))
        for name, pair in table.items()
    ],
)
def test_bounds_are_those_of_the_numpy_spelling(in_torch, in_numpy, dtype):
    sets = data_sets(4, 24, dtype)
    for data, strict in (
        ("normal", False),
        ("sparse", False),
        ("integers", False),
        ("offset", False),
        ("offset", True),
    ):
        inputs = sets[data], sets["integers" if data == "integers" else "normal"][::-1]
        found = derive_one(in_torch, *inputs, dtype=dtype, strict=strict)
        wanted = derive(in_numpy, *inputs, element=dtype, strict=strict, output=dtype)
        np.testing.assert_allclose(found.value, wanted.value, rtol=1e-12, atol=1e-13)
        np.testing.assert_allclose(found.bound, wanted.bound, rtol=1e-6)


def test_a_narrow_result_in_a_wider_output_may_have_been_rounded():
    x = normal(50, dtype=F16)
    assert passes((x * x).astype(np.float16), derive_one(lambda x: x * x, x, dtype=F16, output=F32))
    assert not passes((x * x).astype(np.float16), derive_one(lambda x: x.float() * x, x, dtype=F16, output=F32))


def test_the_last_rounding_is_allowed_only_once():
    x = normal(50, dtype=BF16)
    expected = derive_one(lambda x: (x.float() * 1.7).to(x.dtype).contiguous().flip(0).flip(0), x, dtype=BF16)
    cut_off = ((x * np.float32(1.7)).view(np.uint32) & 0xFFFF0000).view(np.float32)
    assert passes(x * 1.7, expected, BF16)
    assert not passes(cut_off, expected, BF16)


def test_positions_allow_for_the_rounding_that_values_are_spared():
    x = np.array([[1, 1 + 2**-12, 0]], np.float32)
    values, positions = derive_all(lambda x: x.half().max(1), [x], F32, [F16, I64])
    assert values.bound == 0
    assert [passes(np.array([position]), positions, I64) for position in range(3)] == [True, True, False]


def test_the_lowest_f16_as_a_mask_leaves_every_element_judged():
    q, k, v = (each * 3 for each in inputs_of("eager_attention", BF16))
    expected = derive_one(eager_attention, q, k, v, dtype=F16)
    assert not np.isnan(expected.value).any()
    assert passes(real(eager_attention, [q, k, v], F16)[0].float().numpy(), expected, F16)


def test_a_table_of_angles_may_be_computed_in_f32_or_in_f64():
    q = normal(1, 3000, 8)
    expected = derive_one(llama_rotary, q)
    assert passes(real(llama_rotary, [q], F32)[0].numpy(), expected)
    assert passes(call_on_tensors(llama_rotary, q.astype(np.float64)), expected)


def test_arithmetic_on_the_problems_numbers_keeps_its_radius():
    x, beta = normal(8), Derivation(F32, F32).number(0.999)
    wanted = derive(lambda x: x / (1 - beta**2), x)
    for function in (lambda x: x / (1 - beta**2), lambda x: x.div(torch.tensor(1 - beta**2))):
        np.testing.assert_allclose(derive_one(function, x).bound, wanted.bound)


def test_sums_are_followed_back_to_the_inputs_axes():
    derivation = Derivation(F32, F32)
    inputs = [(derivation.input(name, normal(*shape)), F32) for name, shape in (("x", (2, 3, 4)), ("w", (5, 3)))]
    with derivation:
        call_with_bounds(lambda x, w: {"y": F.linear(x.transpose(1, 2) * 2, w)}, inputs, {"y": F32})
    assert derivation.summed_axes == {"x": {1}, "w": {1}}


def test_integers_wrap_as_in_pytorch_and_keep_all_their_bits():
    def hashed(x):
        return (torch.arange(5) + 2**60) * 31, (x * 0).to(torch.int8) + 100 + 100

    wide, narrow = derive_all(hashed, [normal(3)], F32, [I64, I64])
    assert wide.value.tolist() == hashed(torch.zeros(3))[0].tolist()
    assert narrow.value.tolist() == [-56] * 3


def test_references_run_in_several_threads_at_once():
    inputs = inputs_of("llama_rmsnorm", F16)
    wanted = derive_one(llama_rmsnorm, *inputs, dtype=F16)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: derive_one(llama_rmsnorm, *inputs, dtype=F16), range(16)):
            np.testing.assert_array_equal(found.bound, wanted.bound)
    assert type(torch.ones(1)) is torch.Tensor


TABLE = torch.linspace(0, 1, 8)


def test_tensors_from_outside_are_constants_and_every_device_is_the_cpu():
    def reference(x):
        table = torch.from_numpy(np.arange(4.0)).float().cuda() + torch.tensor(np.cos(np.arange(4))).to("cuda")
        return copy.deepcopy(x) * TABLE[::2] + table + torch.ones(4, device="cuda")

    x = normal(4)
    assert passes(x * TABLE[::2].numpy() + np.arange(4) + np.cos(np.arange(4)) + 1, derive_one(reference, x))


# What is refused.


def in_another_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.exp, x).result()


def assigns_data(x):
    x.data = x * 3
    return x


REFUSED = [
    (lambda x: torch.lgamma(x), r"torch.lgamma \(aten.lgamma\)"),
    (lambda x: torch.linalg.inv(x), "torch.linalg.inv"),
    (lambda x: torch.fft.rfft(x).abs(), "torch.fft.rfft"),
    (lambda x: torch.view_as_complex(x.view(4, 2, 2)), "complex numbers"),
    (lambda x: x + torch.randn(4), "torch.randn"),
    (lambda x: x[torch.randperm(4)], "torch.randperm"),
    (lambda x: F.dropout(x), "dropout"),
    (lambda x: F.rms_norm(x, (4,)), "no `eps`"),
    (lambda x: x * x.sum().item(), r"\.item\(\)"),
    (lambda x: x * float(x.mean()), r"float\(\)"),
    (lambda x: x * math.sqrt(x.var()), r"float\(\)"),
    (lambda x: x if x.sum() - x.sum() > 0 else -x, "torch.where"),
    (lambda x: x[x * 3 - x * 3 > 0], "torch.where"),
    (lambda x: (x * 3 - x * 3 > 0).nonzero(), "torch.where"),
    (lambda x: torch.tensor((x * 3).tolist()), r"\.tolist\(\)"),
    (lambda x: torch.tensor([[each / 3 for each in row] for row in x.tolist()]), r"\.tolist\(\)"),
    (lambda x: torch.from_numpy(np.float32(x.tolist()) / 3), r"\.tolist\(\)"),
    (lambda x: torch.Tensor([[each / 3 for each in row] for row in x.tolist()]), r"\.tolist\(\)"),
    (lambda x: x.half().max().item(), r"\.item\(\)"),
    (lambda x: x.detach().cpu().numpy(), r"\.numpy\(\)"),
    (lambda x: np.exp(x), "a NumPy function"),
    (lambda x: x.view(torch.int32), "bits"),
    (lambda x: x.data_ptr(), "memory"),
    (lambda x: np.from_dlpack(x), "memory"),
    (lambda x: pickle.dumps(x), "memory"),
    (lambda x: TABLE[:4].add_(x[0]), "from outside"),
    (lambda x: torch.autograd.grad(x.sum(), x), "autograd"),
    (lambda x: x.resize_(40), "resize_"),
    (in_another_thread, "another thread"),
    (assigns_data, r"\.data"),
]


@pytest.mark.parametrize(("function", "message"), REFUSED)
def test_what_would_lose_the_radius_is_refused_by_name(function, message):
    with pytest.raises(NoRuleError, match=message):
        derive_one(function, normal(4, 4))


def test_exact_values_convert_freely():
    x = normal(4, 4)
    expected = derive_one(lambda x: x[: int((x > 0).sum(1)[0]), x[0].argmax().item()] / x.abs().max().item(), x)
    assert passes(x[: (x > 0).sum(1)[0], x[0].argmax()] / np.abs(x).max(), expected)


def test_a_mistake_gets_pytorchs_own_words():
    with pytest.raises(RuntimeError, match="must match the size of tensor b"):
        derive_one(lambda x: x + x[0, :3], normal(4, 4))


# With a declared accuracy.


def test_plain_tensors_round_only_where_a_cast_is_below_32_bits():
    x = np.array([1 + 2**-11 + 2**-40])
    assert call_on_tensors(lambda x: x.float().to(x.dtype) * torch.ones(1), x) == x
    assert call_on_tensors(lambda x: x.half() + 2**-30, x) == 1 + 2**-10 + 2**-30


def test_plain_tensors_have_autograd():
    def gradient(x):
        return torch.autograd.grad(x.requires_grad_().float().sin().sum(), x)[0]

    np.testing.assert_allclose(call_on_tensors(gradient, np.arange(3.0)), np.cos(np.arange(3.0)), rtol=1e-14)
