"""activ, pool and reduce as operators: MIOpenDriver's lines, which answers are right, and the built-in kernels."""

from functools import partial

import numpy as np
import pytest
from hipdriver.core.trial import Contract
from hipdriver.ops import OPERATORS
from hipdriver.refs import activ
from hipdriver.refs.accuracy import compare
from hipdriver.refs.dtypes import BF16, F16, F32
from hipdriver.sweeps.logs import read_log
from support import ROOT

LOGGED = "MIOpen(HIP): Command [Pooling_logging_cmd] ./bin/MIOpenDriver "
NAMES = ("activ", "pool", "reduce")


def read(line):
    return [item for _, item, _ in read_log([line if line.startswith(LOGGED) else f"MIOpenDriver {line}"])]


@pytest.mark.parametrize(
    ("line", "problems"),
    [
        (
            "activfp16 -n 2 -c 3 -H 5 -W 7 -m 8 -A 0.5 -B 9 --forw 2",
            ["activ f16 backward leaky source=x count=210 alpha=0.5"],
        ),
        (
            "pool --input 2x4x9x8,288x1x32x4 -y 3 -x 2 -p 1 -q 0 -v 3 -u 2 -m avg_in -F 1",
            ["pool f32 forward avg_in nhwc n=2 c=4 in=9x8 win=3x2 pad=1x0 stride=3x2"],
        ),
        (
            "pool -n 5 -c 6 -H 7 -W 8 -z same -F 1",
            ["pool f32 forward max nchw n=5 c=6 in=7x8 win=3x3 pad=1x1 stride=1x1"],
        ),
        (
            LOGGED + "poolfp16 -M 1 --input 1x2x4x5x6,240x120x30x6x1 -Z 2 -y 2 -x 2 -s 2 -m max -F 0",
            ["pool f16 backward max source=index nchw n=1 c=2 in=4x5x6 win=2x2x2 pad=0x0x0 stride=2x1x1"],
        ),
        ("reducefp -D 5,1,6,7,8 -R 1,2,3 -O 7 -A 2", ["reduce f32 norm2 outer=5 length=42 inner=8 alpha=2"]),
        (
            "reduce -D 5,6,7 -R 0,2 -O 4 -I 1 -B 3",
            ["reduce f32 amax with_index=1 outer=6 length=35 dims=5x6x7 axes=0,2"],
        ),
    ],
)
def test_a_line_is_read(line, problems):
    assert [str(item.problem) for item in read(line)] == problems


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("activ -m 10", "it needs the mode clamp"),
        ("pool --input 1x2x4x4,64x32x8x1", "packed in neither NCHW nor NHWC"),
        ("pool --input 1x2x4x4 -y 2 -z same", "more padding on one side"),
        ("pool --input 1x2x4x4 -p 3", "pool needs pad_h < win_h"),
        ("pool --input 1x2x2x4", "pool needs win_h <= in_h + 2 * pad_h"),
        ("reduce -D 4,5 -R 2", "different ones from 0 to 1"),
        ("reduceint8 -D 4,5 -R 1", "there is no reduce in int8"),
    ],
)
def test_a_line_is_refused_with_its_reason(line, reason):
    (item,) = read(line)
    assert reason in item.why


def is_right(problem, inputs, name, written):
    dtype = next(buffer.dtype for buffer in problem.buffers() if buffer.name == name)
    expected = problem.make_trial(inputs, Contract()).outputs[name].expect(())
    return bool(compare(np.array(written, dtype.numpy).reshape(expected.value.shape), expected, dtype).right.all())


@pytest.mark.parametrize(
    ("dx", "verdict"),
    [
        ([4, 2, 0, 0], True),
        ([0, 6, 0, 0], True),
        ([2, 3, 1, 0], True),
        ([4, 6, 2, 0], False),
        ([0, 2, 0, 0], False),
        ([6, 0, 0, 0], False),
        ([4, 0, 0, 2], False),
    ],
)
def test_a_tied_gradient_may_be_moved_but_not_lost_or_doubled(dx, verdict):
    problem = OPERATORS["pool"](direction="backward", source="x", n=1, c=1, in_h=1, in_w=4, win_h=1, win_w=2)
    x, dy = np.float32([5, 5, 5, 1]), np.float32([4, 2, 0])
    assert is_right(problem, {"x": x.reshape(1, 1, 1, 1, 4), "dy": dy.reshape(1, 1, 1, 1, 3)}, "dx", dx) == verdict


@pytest.mark.parametrize(("y", "verdict"), [([3, 3, 2], True), ([np.nan, 3, 2], True), ([3, np.nan, 2], False)])
def test_a_nan_may_win_only_in_its_own_windows(y, verdict):
    problem = OPERATORS["pool"](n=1, c=1, in_h=1, in_w=4, win_h=1, win_w=2)
    assert is_right(problem, {"x": np.float32([np.nan, 3, 2, 1]).reshape(1, 1, 1, 1, 4)}, "y", y) == verdict


@pytest.mark.parametrize(("algorithm", "slopes"), [("abs", [-1, 0]), ("relu", [0])])
def test_the_slopes_that_are_right_at_0(algorithm, slopes):
    problem = OPERATORS["activ"](direction="backward", algorithm=algorithm, count=1)
    inputs = {"dy": np.float32([1]), "x": np.float32([0])}
    assert [slope for slope in (-1, 0, 1) if is_right(problem, inputs, "dx", [slope])] == slopes


@pytest.mark.parametrize("length", [2, 777, 2**20 + 3])
def test_one_lost_term_shows_in_a_long_bf16_sum(length):
    problem = OPERATORS["reduce"](dtype=BF16, outer=1, length=length)
    inputs = problem.make_inputs("integers", np.random.default_rng(0), Contract())
    terms = inputs["x"].astype(np.float32).ravel()
    assert is_right(problem, inputs, "y", terms.sum())
    assert not is_right(problem, inputs, "y", terms[1:].sum())


def test_axes_that_are_not_adjacent_need_geometry_and_stay_so_when_scaled(cli):
    command = "reduce --dims 4x6x8 --axes 0,2 --dry-run --device cpu --format jsonl --solution reduce_rows"
    assert cli(command).record["reason"] == "the reduced axes are not adjacent, and it takes no 'geometry'"
    assert OPERATORS["reduce"](dims=(4, 6, 8), axes=(0, 2)).nearest({"length": 16}).dims == (4, 6, 4)
    cli("reduce --dims 4x6 --axes 1 --length 5").says(2, "make length 6, but it is given as 5")


@pytest.mark.parametrize("dtype", [F16, F32], ids=str)
@pytest.mark.parametrize("algorithm", activ.NAMES)
def test_every_element_of_an_activation_is_judged(algorithm, dtype):
    for direction in ("forward", "backward"):
        problem = OPERATORS["activ"](dtype=dtype, algorithm=algorithm, direction=direction, count=200, alpha=0.25)
        for data in problem.data_sets:
            trial = problem.make_trial(problem.make_inputs(data, np.random.default_rng(0), Contract()), Contract())
            assert [output.expect(()).unjudged for output in trial.outputs.values()] == [0]


def pytorchs_work(torch):
    """Yields problems' fields, each with the function from x to y that PyTorch has for it."""
    f = torch.nn.functional
    functions = {"logistic": torch.sigmoid, "tanh": torch.tanh, "softrelu": f.softplus, "elu": f.elu, "gelu": f.gelu}
    functions |= {"gelu_tanh": lambda x: f.gelu(x, approximate="tanh"), "silu": f.silu}
    for algorithm, function in functions.items():
        yield "activ", {"algorithm": algorithm, "count": 3000}, function
    image = {"n": 1, "c": 2, "pad_h": 1, "pad_w": 1, "stride_h": 2}
    yield "pool", image, lambda x: f.max_pool2d(x[:, :, 0], 3, (2, 1), 1)[:, :, None]
    yield "pool", image | {"algorithm": "avg_in"}, lambda x: f.avg_pool2d(x[:, :, 0], 3, (2, 1), 1)[:, :, None]
    reductions = {"sum": torch.sum, "mean": torch.mean, "min": torch.amin, "norm2": torch.linalg.vector_norm}
    for algorithm, function in reductions.items():
        yield "reduce", {"algorithm": algorithm, "outer": 9, "length": 3001}, partial(function, dim=1)


@pytest.mark.parametrize("dtype", [F32, BF16], ids=str)
def test_pytorchs_results_are_within_the_bounds(dtype):
    torch = pytest.importorskip("torch")
    for op, fields, function in pytorchs_work(torch):
        problem = OPERATORS[op](dtype=dtype, **fields)
        for data in problem.usable_data(Contract(strict=True)):
            inputs = problem.make_inputs(data, np.random.default_rng(0), Contract())
            x = torch.tensor(inputs["x"].astype(np.float32)).to(getattr(torch, dtype.storage)).requires_grad_()
            y = function(x)
            written = y.detach().float().numpy().astype(dtype.numpy)
            assert is_right(problem, inputs, "y", written), (problem, data)
            if op == "activ":
                backward = problem.with_fields(direction="backward", source="both")
                (dx,) = torch.autograd.grad(y, x, torch.ones_like(y))
                assert is_right(
                    backward, inputs | {"y": written, "dy": np.ones_like(written)}, "dx", dx.float().numpy()
                ), backward


def test_random_problems_come_back_from_a_table(cli, tmp_path):
    for op in NAMES:
        drawn = cli(op, "--random 12 --dry-run --device cpu --format jsonl --output", f"{op}.csv").records
        again = cli("sweep --dry-run --device cpu --format jsonl", f"{op}.csv").records
        assert {each["id"] for each in again} == {each["id"] for each in drawn}


def test_a_kernel_in_a_type_that_the_operator_lacks_is_refused(cli, write):
    write("k.hip", "// op: reduce\n// grid: 1\n// block: 1\n__global__ void k(const int* x, int* y, int length) {}")
    cli("reduce --kernel k.hip --device cpu").says(2, "reduce has no such dtype: i32 is not one of f32")


def test_as_steps_of_a_chain(cli):
    outcome = cli("chain --shape 2x3 --fill iota --print --device cpu --format jsonl neg activ:abs reduce:max")
    assert outcome.records[-1]["values"] == [2, 5]


ALL_FUNCTIONS = ",".join(activ.NAMES)
CORNERS = [
    f"activ --count 300 --algorithm {ALL_FUNCTIONS} --alpha 0.3 --beta 1.5 --gamma 2.5 --solution activ_plain "
    "--solution activ_backward_plain",
    "activ --count 4103 --algorithm gelu --dtype f16",
    "activ --count 2051 --algorithm tanh --direction backward --source y,both --dtype bf16",
    "pool -n 1 --in-h 9 --in-w 8 --pad-h 1 --stride-w 2 --layout nhwc --with-index --dtype f16",
    "pool -n 1 --in-h 5 --in-w 16 --pad-h 1 --pad-w 1 --stride-h 2 --stride-w 2 --dtype f16 -F 1 --algorithm max,avg",
    "pool -n 1 -c 2 --in-d 4 --win-d 2 --pad-w 1 --algorithm avg,avg_in --in-h 5 --in-w 4",
    "pool -n 1 -c 2 --in-h 9 --in-w 8 --direction backward --source x",
    "pool -n 1 -c 4 --in-h 5 --in-w 7 --win-h 5 --win-w 7 --layout nchw,nhwc --algorithm avg --direction forward",
    "reduce --outer 2 --length 20001 --algorithm max --with-index --dtype f16",
    "reduce --outer 1 --length 2100 --inner 4 --algorithm norm2 --alpha 0.3 --beta 2",
    "reduce --dims 9x5x301 --axes 0,2 --algorithm min --with-index",
    "reduce --dims 3x4x5x2 --axes 0,2 --algorithm sum,prod,min,amax,mean,norm1 --solution reduce_plain",
]


@pytest.mark.parametrize("problem", CORNERS)
@pytest.mark.long
def test_corners(cli, problem, device):
    outcome = cli(problem, "--data all --strict -t 0 --format jsonl --device", device)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome


@pytest.mark.slow
@pytest.mark.parametrize("name", [path.stem for op in NAMES for path in sorted(ROOT.glob(f"kernels/{op}/*.hip"))])
def test_a_solution_passes_the_strict_battery(cli, name, device):
    outcome = cli("check --strict --format jsonl --solution", name, "--device", device)
    assert (outcome.code, set(outcome.verdicts)) == (0, {"pass"}), outcome
