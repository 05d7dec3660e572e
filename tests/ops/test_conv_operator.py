"""conv as an operator: its problems, its battery, its solutions and MIOpenDriver's lines."""

import numpy as np
import pytest
from hipdriver.core.kernel_file import KernelFile
from hipdriver.core.tensor_axes import shown_axes
from hipdriver.engine.plan.targets import DeviceChoice
from hipdriver.engine.search import retries
from hipdriver.engine.search.battery import Battery
from hipdriver.engine.search.lineup import smallest_problem
from hipdriver.ops.conv import Conv, probes
from hipdriver.subjects.finding import open_subject
from hipdriver.sweeps.found import Ignored
from hipdriver.sweeps.miopen.logged import from_words
from support import CORPUS, ROOT, edited

SOLUTIONS = [path.stem for path in sorted(ROOT.glob("kernels/conv/*.hip"))]
HARD = (
    "-n 2 --in-d 3 --in-h 7 --in-w 10 --fil-d 2 --fil-w 4 --pad-h 2 --pad-w 1 --stride-h 2 --stride-w 3 --dilation-h 2"
    " --transposed 0,1 --bias -t 0 --format jsonl"
)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-c 6 -k 4 --groups 3", "groups is 3, which does not divide k = 4"),
        ("--in-h 2 --fil-h 5 --pad-h 1", "the filter spans 5 along h, and the padded input only 4"),
        ("--transposed --in-w 1 --pad-w 2", "pad_w = 2 takes all of it"),
        ("--transposed --stride-h 2 --out-pad-h 2", "must be less than the stride"),
        ("--out-pad-w 1", "only a transposed convolution"),
        ("--in-h 0", "in_h is 0"),
        ("--dtype f32 --out-dtype f16", "the result must be f32"),
        ("-F 8", "a sum of 1, 2 and 4"),
    ],
)
def test_bad_problems_are_refused(cli, flags, message):
    cli("conv --dry-run --device cpu", flags).says(2, message)


def test_the_weights_have_the_layout_of_the_images():
    problem = Conv(layout="nhwc", c=6, k=10, groups=2, fil_h=2, fil_w=4)
    weight = problem.tensors()["weight"]
    assert (weight.shape, weight.strides) == ((10, 3, 1, 2, 4), (24, 1, 24, 12, 3))
    assert problem.with_scalars(transposed=True).tensors()["weight"].shape == (6, 5, 1, 2, 4)


def test_the_nearest_problem_changes_only_what_is_free():
    rng = np.random.default_rng(0)
    problem = Conv()
    names = [name for name, value in problem.fields().items() if type(value) is int]
    found = 0
    for _ in range(600):
        wanted = {str(name): int(rng.integers(9)) for name in rng.choice(names, 2)}
        free = {name for name in names if rng.random() < 0.7}
        if nearest := problem.nearest(wanted, free):
            before = problem.fields() | wanted
            assert {name for name, value in nearest.fields().items() if value != before[name]} <= free
            problem, found = nearest, found + 1
    assert found > 200


def test_every_change_of_an_aimed_probe_can_be_made():
    for probe in probes.aimed(dict.fromkeys(probes.SMALL, 8)):
        problem = Conv().nearest(probe.sizes)
        for change in probe.changes:
            problem = problem.changed(change)
        assert problem.cost().flops < 2 * 10**7


@pytest.fixture
def target(bench):
    return DeviceChoice("cpu", 64).find_one(bench.runner)[0]


def aimed_problems(target, path, *header):
    subject = open_subject(KernelFile(path, header=header), Conv, target)
    battery = Battery(subject, smallest_problem(subject, subject.forms()[0]), 0)
    return {battery.problem(probe) for probe in probes.aimed(dict.fromkeys(probes.SMALL, 8))} - {None}


def test_a_kernel_whose_conditions_tie_sizes_together_still_meets_the_traps(target):
    problems = aimed_problems(target, CORPUS / "conv/conv_depthwise_clipped.hip")
    assert all(each.c == each.k == each.groups and each.out_h == each.in_h for each in problems)
    assert len({each.c for each in problems}) > 8
    assert {1, 3, 5, 7} <= {each.fil_h for each in problems}
    assert any(each.pad_h >= each.in_h for each in problems)


@pytest.mark.slow
def test_a_kernel_for_whole_vectors_still_meets_groups_and_strides(target):
    header = "requires: c / groups % 8 == 0 and out_w % 4 == 0"
    problems = aimed_problems(target, CORPUS / "conv/conv_direct.hip", header)
    assert sum(each.groups > 1 for each in problems) > 20
    assert sum(each.stride_w > 1 for each in problems) > 20


@pytest.mark.parametrize(
    "flags",
    [
        "-c 12 -k 70 --groups 2 --dtype f16 --layout nchw",
        pytest.param("-c 40 -k 8 --dtype f32 --layout nhwc", marks=pytest.mark.slow),
        pytest.param("-c 6 -k 34 --groups 2 --dtype i8 --layout nchw,nhwc", marks=pytest.mark.slow),
    ],
)
def test_the_portable_solutions_agree_on_a_hard_problem(cli, flags):
    outcome = cli("conv --device cpu --solution all", HARD, flags)
    assert (outcome.code, len(outcome.records) % 12) == (0, 0), outcome


def test_depthwise_problems_get_the_depthwise_solutions(cli):
    outcome = cli("conv --device cpu -c 18 -k 18 --groups 18 --dtype bf16 --layout nhwc", HARD)
    assert outcome.verdicts == ["pass"] * 6
    assert all(record["kernel"].endswith("_depthwise") for record in outcome.records)


@pytest.mark.parametrize("form", ["--layout nhwc --fil-h 3", "--layout nchw --fil-h 5"])
def test_a_small_square_filter_slides_over_patches(cli, device, form):
    image = "-n 2 -c 6 -k 6 --groups 6 --in-h 9 --in-w 11 --fil-w fil_h --pad-h 1 --pad-w 3 --transposed 0,1"
    outcome = cli("conv --dtype f16 -t 0 --format jsonl", image, form, "--device", device)
    assert outcome.verdicts == ["pass"] * 6
    assert sum(record["kernel"].endswith("_sliding") for record in outcome.records) == 5


def test_few_channels_get_the_narrow_solutions(cli):
    for layout, direction, channels in (("nhwc", "forward", "-c 48 -k 6"), ("nchw", "backward-data", "-c 8 -k 10")):
        outcome = cli("conv --device cpu --groups 2 --layout", layout, "--direction", direction, channels, HARD)
        assert outcome.verdicts == ["pass"] * 2
        assert all(record["kernel"].endswith("_narrow") for record in outcome.records)


def test_the_tiles_run_on_amds_matrix_cores(cli):
    outcome = cli("conv --arch gfx942 -c 16 -k 9 --in-h 9 --in-w 8 --pad-h 1 --stride-w 2 --dtype f16 -t 0")
    assert outcome.code == 0, outcome


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_the_tensor_core_solutions_agree_on_a_hard_problem(cli, arch):
    outcome = cli("conv --device cpu -c 24 -k 20 --groups 2 --dtype bf16 --layout nchw,nhwc --arch", arch, HARD)
    assert outcome.verdicts == ["pass"] * 12
    assert all(record["kernel"].endswith("mma") for record in outcome.records)


def test_no_solution_is_compiled_again_for_each_size(target):
    """That happens when a header's `define` has a name that an included file uses too."""
    for path in Conv.kernel_paths:
        subject = open_subject(KernelFile(path), Conv, target)
        assert set(subject._kernel.macros) <= {"HAS_MFMA"}, path


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_solution_passes_the_strict_check(cli, name, device):
    outcome = cli("check --strict --format jsonl --solution", name, "--device", device)
    if name.endswith("mma") and set(outcome.verdicts) == {"unsupported"}:
        pytest.skip("it is for another architecture")
    assert outcome.code == 0, outcome.records[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "removed", "advice"),
    [
        ("conv_winograd_undeclared", "", "algorithm: winograd"),
        ("conv_weights_half_atomics", "", "compute: f16"),
        ("conv_weights_split", "// assume: zero-output\n", "assume: zero-output"),
        ("conv_im2col", "// layout: nhwc\n", "layout: nhwc"),
        ("conv_border_wraps", "", None),
    ],
)
def test_advice_names_the_missing_line_and_never_hides_a_slip(cli, write, monkeypatch, kernel, removed, advice):
    monkeypatch.setattr(retries, "SECONDS", 60)
    outcome = cli("check --device cpu", write("mine.hip", edited(CORPUS / f"conv/{kernel}.hip", removed, "")))
    assert outcome.code == 1
    assert f"With '{advice}'" in " ".join(outcome.out.split()) if advice else "With '" not in outcome.out


def read(line, *, is_logged=False):
    commands = from_words(line.split(), is_logged=is_logged)
    return [each if isinstance(each, Ignored) else each.problem for each in commands]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("conv -F 1", "f32 forward nchw n=100 c=3 k=32 in=32x32 fil=3x3"),
        (
            "convbfp16 -n 3 -c 8 -H 20 -W 21 -k 12 -y 5 -x 2 -p 2 -q 1 -u 3 -v 2 -l 1 -j 4 -m conv -g 4 -F 4 -t 1 -S 7",
            "bf16 backward-weights nchw n=3 c=8 k=12 groups=4 in=20x21 fil=5x2 pad=2x1 stride=3x2 dilation=1x4",
        ),
        ("convint8 -n 1 -F 1 -b 1", "i8->i32 forward nchw n=1 c=3 k=32 in=32x32 fil=3x3 bias"),
        ("conv -n 1 -F 2 --in_d 9 --conv_stride_d 0", "f32 backward-data nchw n=1 c=3 k=32 in=32x32 fil=3x3"),
        (
            "convfp16 -n 1 -F 1 --spatial_dim 3 --pad_d 1 -I NDHWC -f NDHWC -O NDHWC",
            "f16 forward nhwc n=1 c=3 k=32 in=32x32x32 fil=3x3x3 pad=1x0x0",
        ),
        ("conv -n 1 -F 1 -y 1 -x 1 -I NHWC -O NHWC", "f32 forward nhwc n=1 c=3 k=32 in=32x32 fil=1x1"),
        ("conv -n 1 -F 1 -y 4 -x 5 -v 2 -z same", "f32 forward nchw n=1 c=3 k=32 in=32x32 fil=4x5 pad=1x1 stride=1x2"),
        ("conv -n 1 -F 1 -p 1 -q 1 -z valid", "f32 forward nchw n=1 c=3 k=32 in=32x32 fil=3x3"),
        (
            "conv -n 1 -F 1 -m trans -u 2 -Y 1 -g 3 -k 6",
            "f32 forward nchw n=1 c=3 k=6 groups=3 in=32x32 fil=3x3 stride=2x1 out_pad=1x0 transposed",
        ),
    ],
)
def test_a_line_is_read_as_miopen_reads_it(line, problem):
    assert [str(each) for each in read(line)] == [f"conv {problem}"]


def test_forw_is_a_mask():
    for forw, positions in {0: (0, 1, 2), 3: (0, 1), 5: (0, 2), 6: (1, 2)}.items():
        assert [each.direction for each in read(f"conv -F {forw}")] == [Conv.directions[at] for at in positions]


def test_the_logger_prints_a_transposed_k_for_one_group():
    assert [each.k for each in read("conv -F 1 -m trans -c 8 -k 3 -g 4", is_logged=True)] == [12]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("conv --out_layout NHWC", "different layouts"),
        ("conv --in_layout CHWN", "the layout 'CHWN'"),
        ("convint8 -Z 1", "vectors of channels"),
        ("conv -m trans -H 1 -p 2", "no output"),
        ("conv -g 2", "does not divide"),
        ("conv -u 0 -z same", "stride_h is 0"),
    ],
)
def test_a_line_that_cannot_be_run_is_refused_with_the_reason(line, reason):
    (refused,) = read(line)
    assert reason in str(refused)


def test_a_subject_that_takes_tensors_sees_the_usual_shapes():
    problem = Conv(layout="nhwc", n=1, c=6, k=6, groups=6, in_h=3, in_w=7, fil_h=3, fil_w=5)
    for known, depth in ((["groups"], ()), (["groups", "in_d", "fil_d"], (1,))):
        axes = shown_axes(problem, known)
        shapes = {each.name: tuple(each.shape[axis] for axis in axes[each.name]) for each in problem.buffers()}
        assert shapes == {
            "x": (1, *depth, 3, 7, 6),
            "weight": (6, *depth, 3, 5, 1),
            "bias": (6,),
            "y": (1, *depth, 1, 3, 6),
        }
