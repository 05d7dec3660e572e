"""The files that version 0.1.0 wrote open whole, and today's files have all that those have."""

import csv
import html
import shlex
import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest

from .observe import EXPECTED, RESULTS, assert_kept, read_lines

RUNS = {entry["name"]: entry for entry in read_lines(EXPECTED / "result_files.jsonl")}
RECORDS = {name: read_lines(RESULTS / f"{name}.jsonl") for name in RUNS}
FAILING = ("wrong", "fault", "race", "hang")
FAILURES = [record for records in RECORDS.values() for record in records if record["verdict"] in FAILING]


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def only(record, *keys):
    return {key: record[key] for key in keys}


def test_the_files_have_every_verdict_but_error():
    verdicts = {record["verdict"] for records in RECORDS.values() for record in records}
    assert verdicts == {"pass", "unverified", "unsupported", *FAILING}


@pytest.mark.parametrize("name", RUNS)
def test_compare_reads_every_record(cli, name):
    outcome = cli("compare --format jsonl", RESULTS / f"{name}.jsonl", RESULTS / f"{name}.jsonl")
    expected = [
        {"id": old["id"], "old_verdict": old["verdict"], "old_time_us": old["time_us"]} for old in RECORDS[name]
    ]
    assert outcome.code == 0
    assert_kept(expected, outcome.records)


def test_the_json_and_the_outcomes_of_compare(cli):
    folder = EXPECTED / "compare"
    outcome = cli("compare --format jsonl", folder / "old.jsonl", folder / "new.jsonl")
    assert outcome.code == 1
    assert_kept(read_lines(folder / "outcomes.jsonl"), outcome.records)


@pytest.mark.parametrize(
    ("cases", "flags", "code"),
    [([0, 2], "", 0), ([1], "", 4), ([1], "--tolerance 6", 0), ([1, 7], "", 3), ([1, 4, 7], "", 1)],
    ids=["same or faster", "slower", "tolerated", "3 before 4", "1 before all"],
)
def test_the_exit_codes_of_compare(cli, write, cases, flags, code):
    for name in ("old.jsonl", "new.jsonl"):
        lines = (EXPECTED / "compare" / name).read_text().splitlines(keepends=True)
        write(name, "".join(lines[case] for case in cases))
    assert cli("compare old.jsonl new.jsonl", flags).code == code


def test_report_shows_every_kernel_and_failure(cli, tmp_path):
    assert cli("report", *(RESULTS / f"{name}.jsonl" for name in RUNS)).code == 0
    page = html.unescape((tmp_path / "report.html").read_text())
    every = [record for records in RECORDS.values() for record in records]
    assert f"{len(every)} cases" in page
    for verdict, count in Counter(record["verdict"] for record in every).items():
        assert f"{count} {verdict}" in page
    for record in every:
        assert record["kernel"] in page
    for record in FAILURES:
        assert record["repro"] in page


def test_sweep_reads_every_row_of_the_csv_files(cli):
    tables = [RESULTS / f"{name}.csv" for name in RUNS]
    outcome = cli("--plugin rmsnorm.py sweep --dry-run --device cpu --format jsonl", *tables)
    assert outcome.code == 0, outcome
    old = {record["description"]: record["problem"] for records in RECORDS.values() for record in records}
    new = {record["description"]: record["problem"] for record in outcome.records}
    assert old.keys() == new.keys()
    assert_kept(old, new)


def test_a_run_takes_an_old_file_as_its_baseline(cli):
    outcome = cli(RUNS["mixed"]["command"], "--baseline", RESULTS / "mixed.jsonl")
    assert outcome.code == 1
    assert "Compared 4 cases: 1 still wrong, 3 untimed" in outcome.out


@pytest.mark.parametrize("name", ["timed", "mixed", "race", "fault", "unverified"])
def test_resume_keeps_every_record_of_a_finished_file(cli, tmp_path, name):
    shutil.copy(RESULTS / f"{name}.jsonl", "results.jsonl")
    outcome = cli(RUNS[name]["command"], "--output results.jsonl --resume --format jsonl")
    assert outcome.code == RUNS[name]["exit"], outcome
    assert_kept(RECORDS[name], read_lines(tmp_path / "results.jsonl"))
    if name == "timed":  # No second run measures the same times.
        assert [each["time_us"] for each in outcome.records] == [each["time_us"] for each in RECORDS[name]]


def test_resume_finishes_a_torn_file_and_keeps_the_records_of_other_commands(cli, write):
    others = "".join((RESULTS / f"{name}.jsonl").read_text() for name in ("check", "chain", "plugin"))
    first, second = (RESULTS / "timed.jsonl").read_text().splitlines(keepends=True)
    path = write("results.jsonl", others + first + second[:100])
    assert cli(RUNS["timed"]["command"], "--output results.jsonl --resume").code == 0

    *kept, added = read_lines(path)
    assert_kept([*RECORDS["check"], *RECORDS["chain"], *RECORDS["plugin"], RECORDS["timed"][0]], kept)
    assert_kept(only(RECORDS["timed"][1], "id", "verdict", "kernel_hash"), added)


def test_an_old_file_of_a_plugin_can_be_resumed(cli, tmp_path):
    """Its records may be run again, since they do not say which reference judged them."""
    shutil.copy(RESULTS / "plugin.jsonl", "results.jsonl")
    assert cli(RUNS["plugin"]["command"], "--output results.jsonl --resume").code == 0
    assert_kept(only(RECORDS["plugin"][0], "id", "verdict"), read_lines(tmp_path / "results.jsonl")[-1])


@pytest.mark.parametrize("old", FAILURES, ids=lambda record: record["id"])
def test_the_repro_line_of_a_failure_fails_in_the_same_way(cli, old):
    outcome = cli(shlex.split(old["repro"])[1:], "--format jsonl")
    assert outcome.code == 1
    assert_kept(only(old, "id", "verdict", "exit", "problem", "kernel_hash", "repro"), outcome.record)


def test_csv_junit_and_markdown_have_what_they_had(cli, tmp_path):
    cli(RUNS["mixed"]["command"], "--output new.csv --output new.xml --output new.md")

    old_rows, new_rows = read_table(RESULTS / "mixed.csv"), read_table(tmp_path / "new.csv")
    assert [column for column in new_rows[0] if column in old_rows[0]] == list(old_rows[0])
    for row in old_rows + new_rows:
        row["reason"] = bool(row["reason"])
        for column in ("error_over_bound", "rms"):
            row[column] = float(row[column] or 0)
    assert_kept(old_rows, new_rows)

    assert_kept(junit_outline(RESULTS / "mixed.xml"), junit_outline(tmp_path / "new.xml"))
    assert_kept(markdown_rows(RESULTS / "mixed.md"), markdown_rows(tmp_path / "new.md"))


def junit_outline(path):
    """Returns what a CI system reads from a JUnit file, without the wording of the messages."""
    root = ElementTree.parse(path).getroot()
    (suite,) = root
    tests = []
    for test in suite.iter("testcase"):
        notes = [note for note in test if note.tag in ("failure", "error", "skipped")]
        tests.append(test.attrib | {"notes": [[note.tag, note.get("message").split(":")[0]] for note in notes]})
    return {"root": root.tag, "suite": suite.attrib, "tests": tests}


def markdown_rows(path):
    """Returns the rows of a Markdown table by their headings, with only a yes or no for the reason."""
    lines = [line for line in path.read_text().splitlines() if line.startswith("|")]
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    named = [dict(zip(headings, row, strict=True)) for row in rows]
    return [row | {"Reason": bool(row["Reason"])} for row in named]
