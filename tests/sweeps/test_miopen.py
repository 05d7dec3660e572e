"""MIOpenDriver's lines for the operators that the first release ignored: typed, and in a whole model's log."""

import re

import pytest
from hipdriver.engine.plan.scaling import is_too_large_for_the_cpu, scaled_down
from hipdriver.ops import OPERATORS
from hipdriver.sweeps.found import Found
from hipdriver.sweeps.logs import read_log
from hipdriver.sweeps.miopen.names import all_readers, is_released
from hipdriver.sweeps.miopen.reader import Line
from support import CORPUS, EXAMPLES, load

GEMM = "MIOpenDriver gemm -m 2 -n 2 -k 2"
SMALL = "MIOpen(HIP): Command [LogCmdRoPE] ./bin/MIOpenDriver ropefp32 -input 2x3x4x6 -F 1"
LARGE = "MIOpenDriver ropefp32 -input 64x32x512x128 -F 1"
CPU = "--device cpu --format jsonl"
NEW_READERS = [reader for reader in all_readers() if not is_released(reader)]
each_reader = pytest.mark.parametrize("reader", NEW_READERS, ids=lambda reader: reader.name)


def problems(cli, *line):
    outcome = cli(*line, "--dry-run", CPU)
    assert outcome.code == 0, outcome
    return [record["problem"] for record in outcome.records]


@pytest.fixture
def log(write):
    return lambda *lines: write("run.log", "\n".join(lines))


@each_reader
def test_a_reader_names_only_fields_that_its_operator_has(reader):
    decided = {field for flag in reader.flags for field in flag.decides.split()}
    assert decided - {"direction"} <= OPERATORS[reader.op].declared_fields.keys()


@each_reader
@pytest.mark.long
def test_a_typed_line_is_the_logged_one_and_its_repro_is_too(cli, log, reader):
    line = f"{reader.name}fp16 -t 1"
    records = cli("sweep", log(f"MIOpenDriver {line}"), "--dry-run", CPU).records
    assert records
    assert problems(cli, line) == [record["problem"] for record in records]
    for record in records:
        assert problems(cli, record["repro"].removeprefix("hipdriver")) == [record["problem"]]


def odd_lines(reader):
    values = ("0", "-1", "7", "junk", "0x0", "1,", "4611686018427387904", "2x3,NHWC")
    return [f"MIOpenDriver {reader.name} --{flag.name} {value}" for flag in reader.flags for value in values]


@each_reader
def test_any_value_of_a_flag_is_read_or_ignored_with_a_reason(reader):
    for _, item, _ in read_log(odd_lines(reader)):
        assert item.request.is_optional if isinstance(item, Found) else item.why


@pytest.mark.slow
@each_reader
def test_no_value_of_a_flag_changes_the_exit_code(cli, log, reader):
    for flags in ("", "--scale-down"):
        outcome = cli("sweep", log(GEMM, *odd_lines(reader)), flags, "--dry-run", CPU)
        assert outcome.code == 0, outcome.err


@each_reader
def test_a_scaled_problem_is_small_and_differs_only_in_sizes(reader):
    for fields in reader.problems(Line(reader, "fp16", {})):
        problem = OPERATORS[reader.op].from_fields(fields)
        smaller = scaled_down(problem)
        changed = {name for name, value in smaller.fields().items() if value != problem.fields()[name]}
        assert not is_too_large_for_the_cpu(smaller)
        free = set(problem.scaled_sizes or problem.size_names)
        assert changed <= {field for size in free for field in problem.fields_that_fix(size)}


def test_one_line_asks_for_several_directions(cli):
    found = problems(cli, "ropebfp16 -X 2x3x4x6 -F 0")
    assert [(each["direction"], each["dtype"], each["heads"]) for each in found] == [
        ("forward", "bf16", 12),
        ("backward", "bf16", 12),
    ]


def test_beside_our_own_sizes_a_flag_sets_only_what_it_is_about(cli):
    (found,) = problems(cli, "ropefp16 --tokens 3 -F 2")
    assert (found["tokens"], found["heads"], found["algorithm"], found["direction"]) == (3, 8, "half", "backward")


def test_a_kernel_settles_what_the_line_leaves_out(cli):
    (found,) = problems(cli, "rope --input 2x3x4 --kernel", CORPUS / "rope/rope_full_backward.hip")
    assert (found["direction"], found["head_dim"]) == ("backward", 4)


def test_its_sizes_take_ranges_and_ties(cli):
    found = problems(cli, "groupnorm -n 1:2 -c 8 -D 0 -H 3,5 -W H")
    assert [(each["n"], each["spatial"]) for each in found] in (
        [(1, 9), (1, 25), (2, 9), (2, 25)],
        [(1, 9), (2, 9), (1, 25), (2, 25)],
    )


def test_a_flag_that_both_have_is_ours_when_typed_and_theirs_in_a_log(cli, log):
    line = "reduce -D 4,5 -R 1 -O 3 -I 1"
    outcome = cli(line)
    assert (outcome.code, "For MIOpenDriver's, write --IndicesUsed 1" in outcome.err) == (2, True)
    (logged,) = problems(cli, "sweep", log(f"MIOpenDriver {line}"))
    assert logged["with_index"]
    assert problems(cli, line.replace("-I", "--IndicesUsed")) == [logged]


@pytest.mark.parametrize(
    ("line", "code", "phrase"),
    [
        ("ropefp16 --dtype f32", 2, "already says the type"),
        ("rope -F 1 --direction backward", 2, "disagree"),
        ("rope -F 1e3", 2, "'1e3' is not a whole number"),
        ("rope -X 2xjunk", 2, "input: 'junk'"),
        ("rope -X 2x3", 3, "odd number"),
        ("ropeint8", 3, "no rope in int8"),
        ("ropefp64", 3, "no rope in f64"),
    ],
)
def test_a_bad_line_gets_one_message(cli, line, code, phrase):
    cli(line, "--device cpu").says(code, phrase)


@pytest.mark.parametrize(
    ("line", "flags", "phrase"),
    [
        (LARGE, "", "1 problem in 2 calls; --scale-down"),
        (SMALL, "--solution gemm_plain", "there is no kernel for rope"),
        (SMALL + " --unknown 1", "", "no flag '--unknown'"),
        ("MIOpenDriver rope -X 2x3", "", "odd number"),
    ],
    ids=["too large", "no kernel", "malformed", "refused"],
)
def test_a_line_that_cannot_run_is_counted_and_changes_no_exit_code(cli, log, tmp_path, line, flags, phrase):
    command = ("sweep -t 0 --device cpu", log(line, GEMM, line), flags)
    files = ("r.jsonl", "r.csv", "r.xml", "r.md")
    outcome = cli(*command, *(f"--output {name}" for name in files))
    assert (outcome.code, phrase in outcome.out) == (0, True), outcome
    assert [(each["verdict"], each["calls"]) for each in load(tmp_path / "r.jsonl")] == [("pass", 1), ("unverified", 2)]
    for name in files:
        assert phrase in (tmp_path / name).read_text()
    assert cli(*command, "--require-all").code == 3


@pytest.mark.usefixtures("no_diagnosis")
def test_a_wrong_kernel_still_fails_on_an_optional_line(cli, log):
    line = "MIOpenDriver rope -X 1x1x2 -F 2"
    assert cli("sweep -t 0 --device cpu", log(line), "--kernel", CORPUS / "rope/rope_own_sine.hip").code == 1


def test_the_lines_of_an_operator_that_a_plugin_replaces_stay_ignored(cli, log):
    outcome = cli(
        "--plugin", EXAMPLES / "rmsnorm.py", "sweep --dry-run", CPU, log(GEMM, "MIOpenDriver t5layernorm -F 1")
    )
    assert (outcome.code, "a plugin has taken the name" in outcome.records[-1]["reason"]) == (0, True)


def test_optional_lines_do_not_move_the_others_to_another_shard(cli, log):
    lines = [GEMM, SMALL, GEMM + "0", GEMM + "00"]
    found = problems(cli, "sweep --shard 1/2", log(*lines))
    assert [each.get("k") for each in found] == [2, None, 200]


def test_only_chooses_operators_and_the_rest_are_no_skips(cli, log):
    path = log(GEMM, SMALL, LARGE, "MIOpenDriver lrn -n 1", "MIOpenDriver softmax")
    outcome = cli("sweep --only gemm,softmax --require-all --dry-run", CPU, path)
    assert (outcome.code, [each["op"] for each in outcome.records]) == (0, ["gemm", "softmax", "softmax"])
    assert "3 more left out by --only" in outcome.err
    cli("sweep --only rop", path).says(2, "'rope'")


def test_scaled_problems_that_meet_run_once_and_say_what_they_stand_for(cli, log):
    command = ("sweep --scale-down --require-all -t 0 --output r.jsonl", CPU, log(LARGE, LARGE.replace("64x", "128x")))
    outcome = cli(*command)
    assert (outcome.code, outcome.record["verdict"], outcome.record["calls"]) == (0, "pass", 2)
    assert outcome.record["not_checked"][-1].endswith("from tokens=64 heads=16384 head_dim=128 and 1 more")
    assert cli(*command, "--resume").record["not_checked"] == outcome.record["not_checked"]


def test_a_scaled_problem_meets_the_kernels_conditions(cli, log):
    kernel = ("--kernel", CORPUS / "rope/rope_full_backward.hip", "--header 'requires: tokens % 32 == 0'")
    (found,) = problems(cli, "sweep --scale-down", log(LARGE.replace("-F 1", "-F 2")), *kernel)
    assert (found["tokens"], found["heads"], found["head_dim"]) == (32, 4, 128)


def test_a_scaled_convolution_keeps_its_filter_stride_padding_and_groups(cli, log):
    line = "MIOpenDriver convfp16 -n 64 -c 96 -k 192 -g 3 -H 57 -W 112 -y 5 -x 3 -p 2 -q 1 -u 2 -v 3 -l 2 -F 4 -t 1"
    (whole,), (small,) = (problems(cli, "sweep", flag, log(line)) for flag in ("", "--scale-down"))
    assert {name for name in whole if whole[name] != small[name]} == {"n", "c", "k", "in_h", "in_w", "out_h", "out_w"}
    assert (small["n"], small["c"] % 3, small["k"] % 3) == (2, 0, 0)


def test_a_scaled_reduction_gains_no_default_size(cli, log):
    (found,) = problems(cli, "sweep --scale-down", log("MIOpenDriver reduce -D 64,3,280,81 -R 0,1,2,3"))
    assert (found["outer"], found["inner"], 2**15 <= found["length"] < 2**16) == (1, 1, True)


def test_the_profile_is_calls_times_time(cli, log):
    outcome = cli("sweep -i 2", CPU, log(f"   1000 {GEMM}", SMALL, SMALL, SMALL, LARGE))
    rows = [line.split() for line in outcome.err.splitlines() if "%" in line]
    by_name = {row[3]: (float(row[1].replace(",", "")), row[2]) for row in rows if len(row) == 4}
    gemm, rope = (each["calls"] * each["time_us"] / 1000 for each in outcome.records[:2])
    assert by_name == {
        "gemm": (pytest.approx(gemm, abs=1e-3), "1,000"),
        "rope": (pytest.approx(rope, abs=1e-3), "3"),
        "all": (pytest.approx(gemm + rope, abs=1e-3), "1,003"),
    }
    assert [row[3] for row in rows if len(row) > 4] == (["gemm", "rope"] if gemm > rope else ["rope", "gemm"])
    assert "without 1 call not timed" in outcome.err


def test_miopens_format_uses_its_words_for_the_operator(cli):
    lines = cli("rope -input 2x3x4x6 -F 1 -t 1 -i 2 --device cpu --format miopen").out.splitlines()
    assert lines[1].startswith("GPU Kernel Time Forward RoPE Elapsed: ")
    assert lines[2].startswith("Forward RoPE Verifies OK on CPU reference (")
    lines = cli("conv -n 1 -c 1 -H 3 -W 3 -k 1 -F 4 -t 1 -i 2 --device cpu --format miopen").out.splitlines()
    assert re.fullmatch(r"GPU Kernel Time Backward Weights Conv. Elapsed: [\d.]+ ms \(average\)", lines[1])
    assert lines[2].startswith("Backward Convolution Weights Verifies OK on CPU reference (")
