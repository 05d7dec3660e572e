"""Whatever was asked for and did not run shows in every format, and JUnit agrees with the exit code."""

import csv
import json
from xml.etree import ElementTree

import pytest
from hipdriver.core.observation import Verdict
from hipdriver.core.result import CheckSummary, Result
from hipdriver.engine.search.check import Checker
from support import CORPUS, TESTS, edited, load

RIGHT = (CORPUS / "gemm_tiled.hip").read_text()
WRONG = (CORPUS / "gemm_drops_k_tail.hip").read_text()
NO_HEADER = "__global__ void other(float* x) {}\n"
LISTED = "--dry-run --device cpu --format jsonl"
ONE_GEMM = "gemm -m 2 -n 2 -k 19 -t 0 --device cpu"
EVERY_FILE = "--output r.jsonl --output r.csv --output r.xml --output r.md --output r.txt"
LOG = "MIOpenDriver gemm -m 2 -n 2 -k 2\n" + "MIOpenDriver lrnfp16 -n 1\n" * 3 + "MIOpenDriver lrn -n 2\n"


def junit(path="r.xml"):
    """Returns each test's name with the tag of its failure, error or skip, after checking the totals."""
    suite = ElementTree.parse(path).find("testsuite")
    tests = [(test.get("name"), test[0].tag if len(test) else "") for test in suite]
    tags = [tag for _, tag in tests]
    totals = [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == [len(tags), tags.count("failure"), tags.count("error"), tags.count("skipped")]
    return tests


def by_kernel(records):
    return {record["kernel"]: record for record in records}


def assert_every_file_says(cli, tmp_path, phrase):
    assert cli("report r.jsonl").code == 0
    for name in ("r.jsonl", "r.csv", "r.xml", "r.md", "r.txt", "report.html"):
        assert phrase in (tmp_path / name).read_text(), name


def test_ignored_lines_are_counted_in_one_record_in_every_format(cli, write, tmp_path):
    write("run.log", LOG)
    outcome = cli("sweep run.log -t 0 --device cpu --format miopen", EVERY_FILE)
    assert (outcome.code, "4 lines ignored" in outcome.out) == (0, True)
    assert_every_file_says(cli, tmp_path, "4 lines ignored")
    assert [tag for _, tag in junit()] == ["", "skipped"]
    _, skip = load("r.jsonl")
    assert skip.keys() >= load(TESTS / "results" / "schema-1.jsonl")[0].keys()
    assert (skip["verdict"], skip["exit"], skip["calls"], skip["not_run"]) == ("unverified", 0, 4, "input")


def test_the_records_of_skips_and_errors_are_read_back(cli, write, tmp_path):
    write("run.log", LOG + "rocblas-bench -f gemm -m x\nhipblaslt-bench --use_e\n")
    command = "sweep run.log -t 0 --device cpu"
    assert cli(command, EVERY_FILE).code == 2
    before = (tmp_path / "r.jsonl").read_bytes()
    assert cli(command, "--resume --output r.jsonl").code == 2
    assert (tmp_path / "r.jsonl").read_bytes() == before
    assert "Compared 2 cases: 2 untimed" in cli(command, "--baseline r.jsonl").out
    compared = cli("compare r.jsonl r.jsonl")
    assert (compared.code, "not run: lrn in run.log" in compared.out) == (0, True)
    assert cli("compare r.jsonl r.jsonl --require-all").code == 3
    again = cli("sweep r.csv", LISTED)
    assert (again.code, again.verdicts) == (0, ["unverified", "unsupported"])

    write("run.log", LOG)
    assert cli(command, "--resume --output r.jsonl").code == 0
    assert "error" not in [record["verdict"] for record in load("r.jsonl")]


@pytest.mark.parametrize(
    ("text", "flags"),
    [(LOG, ""), ("gemm -m 2\nhipblaslt-bench --use_e\n", "--allow-unsupported")],
    ids=["ignored", "unsupported"],
)
def test_require_all(cli, write, text, flags):
    write("run.log", text)
    assert cli("sweep run.log", LISTED, flags).code == 0
    assert cli("sweep run.log --require-all --output r.xml", LISTED, flags).code == 3
    assert junit()[-1] == ("exit code", "error")
    assert cli("gemm --require-all", LISTED).code == 0


@pytest.mark.parametrize(("skipped", "code"), [((), 0), (("the sanitizer: it is too slow",), 3)])
def test_what_a_check_left_out(cli, write, tmp_path, monkeypatch, skipped, code):
    """The battery is replaced, since only the way from its notes to the outputs is tested here."""

    def check(checker, file, types):
        notes = ("some cases: they are too large", *skipped)
        summary = CheckSummary(1, 1, 0, (64,), 0.1)
        yield Result(next(checker.cases(file, types)), Verdict.PASS, check=summary, not_checked=notes, skipped=skipped)

    monkeypatch.setattr(Checker, "check", check)
    write("k.hip", RIGHT)
    outcome = cli("check k.hip --device cpu --require-all --format miopen", EVERY_FILE)
    assert (outcome.code, "they are too large" in outcome.out) == (code, True)
    assert_every_file_says(cli, tmp_path, "they are too large")
    assert junit()[0] == ("gemm f32", "")
    assert ("error" in dict(junit()).values()) == bool(code)


def test_a_folder_is_searched_with_its_subfolders_and_every_suffix(cli, write):
    for name in ("a.hip", "deep/er/b.cc", "c.cuh", ".git/hidden.hip"):
        write(f"kernels/{name}", RIGHT)
    write("kernels/no_header.cu", "// grid: one block for each row\n" + NO_HEADER)
    write("kernels/host.cpp", "int main() {}\n")
    write("kernels/functor.h", "// op: what to apply\n// Returns: nothing\n")
    write("kernels/helper.cuh", NO_HEADER.replace("__global__", "// No __global__ here.\n__device__"))
    write(
        "kernels/with_helper.hip", edited(CORPUS / "gemm_tiled.hip", "__global__", '#include "helper.cuh"\n__global__')
    )
    outcome = cli("gemm --kernel kernels", LISTED)
    assert outcome.code == 0
    assert {name.removeprefix("kernels/"): "not_run" in each for name, each in by_kernel(outcome.records).items()} == {
        "a.hip": False,
        "c.cuh": False,
        "deep/er/b.cc": False,
        "with_helper.hip": False,
        "no_header.cu": True,
    }
    assert "skipped: kernels/no_header.cu" in cli("gemm --kernel kernels --dry-run --device cpu").out
    assert cli("gemm --kernel kernels --require-all", LISTED).code == 3


@pytest.mark.parametrize("line", ["// operator: gemm", "// op gemm", "/* op: gemm */", "// kernel: gemm", "// op: gem"])
@pytest.mark.parametrize("command", ["check", "gemm --kernel"])
def test_a_mistyped_op_in_a_folder_is_bad_input(cli, write, command, line):
    write("kernels/k.hip", edited(CORPUS / "gemm_tiled.hip", "// op: gemm", line))
    outcome = cli(command, "kernels", LISTED)
    assert (outcome.code, by_kernel(outcome.records)["kernels/k.hip"]["verdict"]) == (2, "error")


@pytest.mark.parametrize("command", ["check --device cpu --wave 64", f"{ONE_GEMM} --kernel"], ids=["check", "gemm"])
def test_a_bad_file_does_not_hide_a_wrong_kernel_beside_it(cli, write, command):
    write("kernels/bad_header.hip", edited(CORPUS / "gemm_tiled.hip", "// block", "// blok"))
    write("kernels/bad_signature.hip", "// op: gemm\n// grid: 1\n// block: 1\n" + NO_HEADER)
    write("kernels/wrong.hip", WRONG)
    assert cli(command, "kernels --output r.xml --output r.jsonl").code == 1
    assert [record["verdict"] for record in load("r.jsonl")] == ["wrong", "error", "error"]
    assert [tag for _, tag in junit() if tag != "skipped"] == ["failure", "error", "error"]


def test_a_kernel_that_meets_no_problem_is_skipped(cli, write):
    write("kernels/gemm.hip", RIGHT)
    write("kernels/transpose.hip", (CORPUS / "transpose_flat.hip").read_text())
    write("t.csv", "op,m\ngemm,3\n")
    records = by_kernel(cli("sweep t.csv --kernel kernels --solution softmax_rows", LISTED).records)
    assert [name for name, record in records.items() if "not_run" in record] == [
        "softmax_rows",
        "kernels/transpose.hip",
    ]


def test_a_kernel_that_lost_its_header_no_longer_runs(cli, write):
    write("kernels/a.hip", RIGHT)
    write("kernels/b.hip", RIGHT)
    assert cli(ONE_GEMM, "--kernel kernels --output main.jsonl").code == 0
    write("kernels/b.hip", NO_HEADER)
    outcome = cli(ONE_GEMM, "--kernel kernels --baseline main.jsonl")
    assert (outcome.code, "1 no longer runs" in outcome.out) == (3, True)


@pytest.mark.parametrize(
    ("name", "text", "code", "verdict"),
    [("a.log", "loss 0.3\n", 0, "unverified"), ("a.yaml", "size: 3\n", 2, "error"), ("a.csv", "m\n3\n", 2, "error")],
)
def test_a_sweep_file_with_no_problem_beside_a_good_one(cli, write, name, text, code, verdict):
    outcome = cli("sweep", write(name, text).name, write("t.csv", "op,m\ngemm,3\n"), LISTED)
    assert (outcome.code, outcome.verdicts) == (code, ["unverified", verdict])
    assert outcome.records[1]["description"] == name


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("sweep malformed.csv --dry-run", 2),
        ("sweep nowhere.csv", 2),
        ("check unknown_op.hip", 2),
        ("gemm --data nonsense", 2),
        ("gemmfp16 --dtype f32", 2),
        ("chain --shape 3 nonsense", 2),
        ("gemm -m 5 -n 7 -k 3 --kernel float4.hip", 3),
    ],
)
def test_junit_agrees_with_the_exit_code(cli, write, command, code):
    write("malformed.csv", "op,m\ngemm,3\ngemm,x\n")
    write("unknown_op.hip", edited(CORPUS / "gemm_tiled.hip", "op: gemm", "op: nonsense"))
    write("float4.hip", (CORPUS / "gemm_float4.hip").read_text())
    write("r.xml", "")
    assert cli(command, "--device cpu --output r.xml --output r.csv").code == code
    assert junit()[-1][1] == "error"
    with open("r.csv") as table:
        assert list(csv.DictReader(table))[-1]["verdict"] in ("error", "unsupported")


def test_junit_fails_when_a_kernel_is_slower(cli, write):
    command = "transpose --rows 90 --cols 90 --device cpu -i 5"
    old = cli(command, "--format jsonl").record | {"time_us": 0.001}
    old["timing"]["spread"] = 0.01
    assert cli(command, "--output r.xml --baseline", write("old.jsonl", json.dumps(old))).code == 4
    assert [tag for _, tag in junit()] == ["", "failure"]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("-i 3 -t 0", "--iter has no effect with -t 0"),
        ("--warm --sanitize", "--warm has no effect with --sanitize"),
        ("--save saved -V 0 -t 0", "--save has no effect with -V 0"),
        ("--tolerance 5 --dry-run", "--tolerance has no effect without --baseline"),
    ],
)
def test_a_flag_with_no_effect_gets_a_note(cli, flags, phrase):
    cli("transpose --rows 2 --cols 2 --solution transpose_plain --device cpu", flags).says(0, phrase)


def test_a_plugin_may_have_a_field_named_as_a_newer_flag(cli, write):
    plugin = """
import hipdriver

class Copy(hipdriver.Operator, name="copy"):
    require_all = hipdriver.size(3)
    inputs = {"x": ("require_all",)}
    accuracy = hipdriver.EXACT

    def output(self, x):
        return x.shape

    def reference(self, x):
        return x

    def host(self, x):
        return x
"""
    outcome = cli("--plugin", write("copy.py", plugin), "copy --require-all 7", LISTED)
    assert outcome.code == 0, outcome
    assert outcome.record["problem"]["require_all"] == 7
