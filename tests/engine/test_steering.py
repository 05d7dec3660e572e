"""What `check` learns from watching a kernel: its lines, the constants that it compares with, and special values."""

import shlex

import pytest
from hidden_slips import FOLDER, KNOWN_MISSES, TUNED_ON, WRITTEN_LATER, slipped
from support import EXAMPLES, TESTS, edited, need_modules

BATTERY = TESTS / "faults" / "battery"
CHECK = "check --format jsonl --device cpu --wave 32"
SLIPS = {name: slip for name, slip in (TUNED_ON | WRITTEN_LATER).items() if name not in KNOWN_MISSES}
QUICK = ("cols is 5,120", "a value of 13", "an index through a float", "a launcher for one vocabulary")
AFTER_BUG_REPORTS = {
    "softmax_finite_floor": ("wrong", ""),
    "softmax_wide_path": ("wrong", ""),
    "getitem_cas_nan_spin": ("hang", ""),
    "getitem_word_past_end": ("fault", "--strict"),
}
SILU = "float value = x[id];"


def line_of(text, piece):
    return text[: text.index(piece)].count("\n") + 1


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in SLIPS]
)
@pytest.mark.long
def test_a_hidden_slip_is_found_and_its_repro_line_finds_it_again(cli, write, no_diagnosis, name):
    outcome = cli(CHECK, write(*slipped(SLIPS[name])))
    assert outcome.code == 1, outcome
    assert cli(shlex.split(outcome.record["repro"])[1:], "--format jsonl").code == 1


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def test_without_its_slip_each_kernel_passes_with_every_line_run(cli, path):
    record = cli(CHECK, path).record
    assert (record["verdict"], record["check"]["lines"]["unreached"]) == ("pass", [])


@pytest.mark.parametrize("name", AFTER_BUG_REPORTS)
@pytest.mark.long
def test_a_fault_from_a_bug_report_is_found(cli, no_diagnosis, name):
    verdict, flags = AFTER_BUG_REPORTS[name]
    assert cli(CHECK, flags, BATTERY / f"{name}_wrong.hip").verdicts == [verdict]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("name", AFTER_BUG_REPORTS)
def test_its_twin_passes_under_other_seeds(cli, name, seed):
    outcome = cli(f"check --format jsonl --device cpu --seed {seed}", BATTERY / f"{name}_right.hip")
    assert outcome.verdicts == ["pass"], outcome


def test_a_pass_names_a_word_that_overhangs_its_buffer(cli):
    flags = "getitem --dtype f16 --rows 9 --width 3 --dx-rows 1 --sanitize -t 0 --device cpu --kernel"
    wrong, right = (cli(flags, BATTERY / f"getitem_word_past_end_{twin}.hip") for twin in ("wrong", "right"))
    assert (wrong.code, right.code) == (0, 0)
    assert "--strict" in wrong.out
    assert "--strict" not in right.out


def test_relu_must_keep_a_nan_and_activ_need_not(cli):
    kernel = TESTS / "faults" / "plugins" / "relu_loses_nan.hip"
    record = cli(CHECK, kernel).record
    assert (record["verdict"], "--plant=nan" in record["repro"]) == ("wrong", True)
    assert "assume: finite-input" in record["reason"]
    activ = "activ --count 50 --plant nan --device cpu -t 0 --header 'op: activ; algorithm: relu' --kernel"
    assert cli(activ, kernel).code == 0


def test_a_nan_must_not_reach_another_row(cli, write, no_diagnosis):
    leaky = write(
        "k.hip", edited(FOLDER / "rmsnorm.hip", "double squares = 0;", "double squares = row ? 0 * x[-1] : 0;")
    )
    flags = "rmsnorm --rows 4 --cols 1 -t 0 --device cpu --data all"
    assert cli(flags, "--kernel", leaky).code == 0
    assert cli(flags, "--plant nan --kernel", leaky).code == 1
    assert cli(flags, "--plant nan --kernel", FOLDER / "rmsnorm.hip").code == 0


def test_a_result_that_overflows_must_be_an_infinity(cli, write, no_diagnosis):
    text = (FOLDER / "gemm.hip").read_text().replace("float* ", "__half* ").replace("a[row", "float(a[row")
    text = text.replace("step] * b[", "step]) * float(b[").replace("ldb + column]", "ldb + column])")
    clamped = text.replace("= alpha * sum", "= fmaxf(fminf(alpha * sum, 65504), -65504)")
    flags = "gemm -m 5 -n 5 -k 40 -t 0 --device cpu --plant 49000 --kernel"
    assert [cli(flags, write("k.hip", each)).code for each in (text, clamped)] == [0, 1]


@pytest.mark.parametrize("route", ["--wave 32", "--arch sm_80"])
@pytest.mark.long
def test_a_pass_names_the_lines_that_never_ran(cli, write, route):
    if "arch" in route:
        need_modules("cuda.bindings")
    hidden = f"{SILU}\n    if (__float_as_uint(value) * 2654435761u == 12345u)\n        y[id + 1] = 7; // <b>"
    text = edited(FOLDER / "silu.hip", SILU, hidden)
    number = line_of(text, "y[id + 1]")
    outcome = cli("check --device cpu --output r.jsonl", route, write("k.hip", text).name)
    assert outcome.code == 0
    assert f"1 line that never ran: k.hip:{number}" in outcome.out

    assert cli("report r.jsonl --output r.html").code == 0
    page = (write("unused", "").parent / "r.html").read_text()
    assert f"<td>k.hip:{number}</td><td>never ran</td>" in page
    assert "// &lt;b&gt;" in page


@pytest.mark.long
def test_a_line_that_the_header_rules_out_is_no_alarm(cli, write):
    text = edited(FOLDER / "silu.hip", SILU, f"{SILU}\n    if (count % 4)\n        value = 0;")
    record = cli(CHECK, "--header 'requires: count % 4 == 0'", write("k.hip", text).name).record
    lines = record["check"]["lines"]
    assert (record["verdict"], lines["unreached"]) == ("pass", [])
    assert lines["ruled_out"] == [f"k.hip:{line_of(text, 'value = 0')}"]


@pytest.mark.long
def test_a_kernel_that_a_launcher_never_launches_is_named(cli, write):
    spare = "__global__ void spare(float* y) {\n    y[0] = 7;\n}\n\n// op:"
    text = edited(FOLDER / "softmax.cu", "// op:", spare).replace(
        "    by_rows<<<", "    if (!x) spare<<<1, 1>>>(y);\n    by_rows<<<"
    )
    record = cli(CHECK, write("k.cu", text).name).record
    assert f"k.cu:{line_of(text, 'y[0] = 7')}" in record["check"]["lines"]["unreached"]


@pytest.mark.long
def test_a_seed_gives_the_same_steered_battery(cli, write):
    kernel = write("k.hip", edited(FOLDER / "silu.hip", SILU, f"{SILU}\n    if (count == 777) y[id] = 0;"))
    first, second = (cli(CHECK, kernel).record for _ in range(2))
    assert first["check"]["lines"]["unreached"] == []
    assert (first["check"]["cases"], first["data"]) == (second["check"]["cases"], second["data"])


def test_a_single_run_of_a_users_kernel_says_that_it_is_no_check(cli):
    flags = "gemm -m 3 -n 3 -k 3 -t 0 --device cpu"
    assert cli(flags, "--kernel", EXAMPLES / "gemm.hip").err.count("no full check") == 1
    assert "no full check" not in cli(flags).err
