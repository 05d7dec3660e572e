"""Commands give the records, the data and the lines that they gave."""

import re
import shlex

import pytest

from .observe import EXPECTED, assert_kept, describe_saved, read_lines


def expectations(folder):
    return pytest.mark.parametrize("path", sorted((EXPECTED / folder).glob("*.jsonl")), ids=lambda path: path.stem)


def corrected(record):
    """The first release named a guard page for host functions and views, which have none. That was a wrong result."""
    if record.get("kernel") in ("host", "view") and "data" in record:
        return {**record, "data": [{**row, "page_align": "<text>"} for row in record["data"]]}
    return record


@expectations("records")
def test_a_command_gives_the_same_records_and_exit_code(cli, path):
    heading, *records = read_lines(path)
    outcome = cli(heading["command"])
    assert outcome.code == heading["exit"], outcome
    # The first release wrote no record for a skipped file or line.
    cases = [record for record in outcome.records if record.get("not_run") in (None, "problem")]
    assert len(cases) == len(records)
    assert_kept([corrected(record) for record in records], cases)


@expectations("saved")
def test_a_seed_gives_the_same_inputs_references_and_bounds(cli, tmp_path, path):
    heading, *files = read_lines(path)
    outcome = cli(heading["command"])
    assert outcome.code == 0, outcome
    assert files

    old = {each["file"]: each["arrays"] for each in files}
    assert_kept(old, {path.name: describe_saved(path) for path in tmp_path.glob("saved/*")})


@pytest.mark.parametrize(
    "name", ["gemm_parameters", "softmax_algorithms", "getitem_geometry", "header_on_the_command_line", "plugins"]
)
def test_the_repro_line_of_a_pass_gives_the_same_case(cli, name):
    old = [record for record in read_lines(EXPECTED / "records" / f"{name}.jsonl") if record.get("verdict") == "pass"][
        -1
    ]
    assert_kept(corrected(old), cli(shlex.split(old["repro"])[1:], "-t 0 --format jsonl").record)


@pytest.mark.parametrize("entry", read_lines(EXPECTED / "miopen.jsonl"), ids=lambda entry: entry["command"].split()[0])
def test_the_lines_that_miopen_scripts_look_for(cli, entry):
    printed = iter(cli(entry["command"]).out.splitlines())
    for line in entry["lines"]:
        pattern = r"[0-9.e+-]+".join(re.escape(part) for part in line.split("#"))
        assert any(re.fullmatch(pattern, each) for each in printed), f"missing or out of order: {line}"
