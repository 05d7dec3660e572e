"""attention's reference against independent ones, and its bounds and data against right and wrong methods."""

import itertools
import math

import numpy as np
import pytest
from attention_methods import RIGHT, RIGHT_UNLESS_STRICT, WRONG, Flash, trial_of, worst_ratios
from hipdriver.core.trial import Contract
from hipdriver.ops.attention import Attention
from hipdriver.refs import attention
from hipdriver.refs.dtypes import BF16, F16, F32, F64

EXACT = attention.Arithmetic(F64, F64)
each_narrow_type = pytest.mark.parametrize("dtype", [F16, BF16], ids=str)


def random_problems(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        batch, kv_heads, group, seq_q, seq_k, head_dim = map(int, rng.integers(1, (4, 4, 4, 40, 40, 9)))
        q = rng.normal(size=(batch, kv_heads * group, seq_q, head_dim))
        k, v = rng.normal(size=(2, batch, kv_heads, seq_k, head_dim))
        yield q, k, v, float(rng.normal()), bool(rng.integers(2))


def ratio(method, problem, data, **settings):
    trial = trial_of(problem, data, **settings)
    with np.errstate(all="ignore"):
        return worst_ratios(problem, trial, method(problem, trial.inputs))


def test_worked_values():
    q, k, v = (np.array(rows, float).reshape(1, 1, -1, 1) for rows in ([1, 1, 1], [0, math.log(3)], [8, 4]))
    o, lse = attention.reference(q, k, v, 1, EXACT, causal=True)
    assert o.value.ravel() == pytest.approx([0, 8, 5])
    assert o.bound.ravel()[0] == 0
    assert lse.value.ravel() == pytest.approx([math.nan, 0, math.log(4)], nan_ok=True)


def test_against_a_plain_loop():
    for q, k, v, scale, causal in random_problems(12):
        o, lse = attention.reference(q, k, v, scale, EXACT, causal=causal)
        for z, head, query in np.ndindex(q.shape[:3]):
            kv_head = head * k.shape[1] // q.shape[1]
            keys = [key for key in range(k.shape[2]) if not causal or key - k.shape[2] <= query - q.shape[2]]
            weights = np.exp(scale * k[z, kv_head, keys] @ q[z, head, query])
            right = weights @ v[z, kv_head, keys] / (weights.sum() or 1)
            assert np.allclose(o.value[z, head, query], right, rtol=0, atol=1e-12)
            assert not keys or lse.value[z, head, query] == pytest.approx(math.log(weights.sum()))


def test_against_pytorch():
    torch = pytest.importorskip("torch")
    for *tensors, scale, causal in random_problems(40):
        o, _ = attention.reference(*tensors, abs(scale), EXACT, causal=causal)
        q, k, v = map(torch.from_numpy, tensors)
        mask = torch.ones(q.shape[2], k.shape[2], dtype=bool).tril(k.shape[2] - q.shape[2]) if causal else None
        theirs = torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, scale=abs(scale), enable_gqa=True)
        assert np.allclose(o.value, theirs.numpy(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("limit", [1, 700, 5000, 50_000])
def test_blocks_cover_the_output_once_and_agree_with_the_whole(monkeypatch, limit):
    for q, k, v, scale, causal in random_problems(15):
        whole = attention.reference(q, k, v, scale, EXACT, causal=causal)
        visits = np.zeros(q.shape[:3])
        with monkeypatch.context() as patch:
            patch.setattr(attention, "_BLOCK_SCORES", limit)
            patch.setattr(attention, "_SLICE_ELEMENTS", limit // 10 + 40)
            for block in attention.blocks(*q.shape[:2], k.shape[1], q.shape[2], *k.shape[2:]):
                visits[block] += 1
                parts = attention.reference(q, k, v, scale, EXACT, causal=causal, block=block)
                for part, of_whole in zip(parts, whole, strict=True):
                    assert np.allclose(part.value, of_whole.value[block], rtol=0, atol=1e-12, equal_nan=True)
        assert (visits == 1).all()


@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
@pytest.mark.parametrize("name", [*RIGHT, *RIGHT_UNLESS_STRICT])
def test_a_right_method_is_within_the_bounds(name, dtype):
    shapes = [(3, 2, 16, None), (40, 21, 3, 1.0), (35, 150, 128, None), (3, 1100, 32, 0.3)]
    for (seq_q, seq_k, head_dim, scale), data in itertools.product(shapes, Attention.data_sets):
        sizes = {"batch": 1, "heads": 2, "kv_heads": 1, "seq_q": seq_q, "seq_k": seq_k, "head_dim": head_dim}
        problem = Attention(dtype=dtype, scale=scale, causal=True, **sizes)
        ratios = ratio((RIGHT | RIGHT_UNLESS_STRICT)[name], problem, data, strict=name in RIGHT)
        assert max(ratios.values()) <= 1, (problem, data, ratios)


@each_narrow_type
@pytest.mark.parametrize("name", WRONG)
@pytest.mark.long
def test_the_default_data_shows_a_slip_in_a_long_row_of_o(name, dtype):
    problem = Attention(dtype=dtype, batch=1, heads=4, kv_heads=2, seq_q=6, seq_k=4101, head_dim=128, causal=True)
    assert any(ratio(WRONG[name], problem, data)["o"] > 1 for data in problem.default_data())


@each_narrow_type
@pytest.mark.parametrize(
    ("method", "data", "seq_k", "strict"),
    [
        (Flash(narrow="scores"), "offset", 21, False),
        (Flash(truncates=True), "sink", 2, False),
        (Flash(adds_mask=-1e6), "masked", 21, True),
        (Flash(scales_q=True), "offset", 21, True),
    ],
)
def test_a_short_row_shows_a_fine_slip(method, data, seq_k, strict, dtype):
    problem = Attention(dtype=dtype, batch=1, heads=2, seq_q=5, seq_k=seq_k, head_dim=32, causal=True)
    assert ratio(method, problem, data, strict=strict)["lse" if method.scales_q else "o"] > 1


@each_narrow_type
@pytest.mark.parametrize("scale", [0, -2, 1e-9, 5000])
def test_data_is_finite_and_never_subnormal_at_any_scale(dtype, scale):
    for data, head_dim, strict in itertools.product(Attention.data_sets, (1, 24), (False, True)):
        problem = Attention(dtype=dtype, seq_q=4, seq_k=9, head_dim=head_dim, scale=scale)
        for values in problem.make_inputs(data, np.random.default_rng(0), Contract(strict=strict)).values():
            magnitudes = np.abs(values.astype(float))
            assert np.isfinite(magnitudes).all()
            assert (magnitudes[magnitudes > 0] >= dtype.tiny).all()


@pytest.mark.gpu
@each_narrow_type
@pytest.mark.parametrize("library", ["flash", "cudnn"])
@pytest.mark.parametrize(
    ("heads", "kv_heads", "seq_q", "seq_k", "head_dim", "causal"),
    [
        (2, 2, 2048, 2048, 128, True),
        (8, 2, 333, 333, 64, True),
        (4, 4, 200, 1000, 128, False),
        (8, 2, 1, 8200, 128, False),
    ],
)
def test_pytorchs_kernels_are_within_the_bounds(library, dtype, heads, kv_heads, seq_q, seq_k, head_dim, causal):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() or (library == "cudnn" and torch.version.hip):
        pytest.skip("this PyTorch has no such kernel")
    sizes = {"heads": heads, "kv_heads": kv_heads, "seq_q": seq_q, "seq_k": seq_k, "head_dim": head_dim}
    problem = Attention(dtype=dtype, batch=1, causal=causal, **sizes)

    def pytorch(problem, inputs):
        q, k, v = (
            torch.tensor(inputs[name].astype(np.float32)).to("cuda", getattr(torch, dtype.storage)) for name in "qkv"
        )
        if library == "flash":
            o, lse, *_ = torch.ops.aten._scaled_dot_product_flash_attention(q, k, v, is_causal=causal)
        else:
            o, lse, *_ = torch.ops.aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, is_causal=causal)
        return {"o": o.float().cpu().numpy().astype(dtype.numpy), "lse": lse.cpu().numpy().reshape(q.shape[:3])}

    cases = itertools.product(problem.data_sets, (False, True))
    ratios = {(data, strict): ratio(pytorch, problem, data, strict=strict) for data, strict in cases}
    print(problem, library, ratios)
    assert {case: each for case, each in ratios.items() if max(each.values()) > 1} == {}
