"""`compare` where the best solution of a problem is no longer the baseline's."""

import json

import pytest
from support import CORPUS

PROBLEM = "transpose --rows 9 --cols 5 --device cpu --dry-run --format jsonl"
PLAIN = "--solution transpose_plain"
TILED = "--solution transpose_tiled"


@pytest.fixture
def saved(cli, write):
    def save(name, flags, **changes):
        passed = {"verdict": "pass", "time_us": 10.0}
        return write(name, "".join(json.dumps(each | passed | changes) + "\n" for each in cli(PROBLEM, flags).records))

    return save


@pytest.mark.parametrize(
    ("changes", "outcome", "code"),
    [({}, "same", 0), ({"time_us": 30.0}, "slower", 4), ({"verdict": "error"}, "no longer runs", 3)],
)
def test_one_solution_is_compared_with_the_one_that_replaced_it(cli, saved, changes, outcome, code):
    done = cli("compare", saved("old.jsonl", PLAIN), saved("new.jsonl", "", **changes), "--require-all --format jsonl")
    assert (done.code, [each["outcome"] for each in done.records]) == (code, [outcome])


def test_both_solutions_are_named(cli, saved):
    done = cli("compare", saved("old.jsonl", PLAIN), saved("new.jsonl", TILED, time_us=30.0))
    assert "transpose_tiled: 10.0 -> 30.0 µs (+200%), against transpose_plain" in done.out


@pytest.mark.parametrize(
    ("old", "new", "outcomes"),
    [
        (PLAIN, f"{TILED} {PLAIN}", ["new", "same"]),
        (PLAIN, f"{TILED} --solution transpose_narrow", ["missing", "new", "new"]),
        (f"{TILED} {PLAIN}", "--solution transpose_narrow", ["missing", "missing", "new"]),
        (PLAIN, f"{TILED} --batch 2", ["missing", "new"]),
        (PLAIN, f"--kernel {CORPUS / 'transpose_flat.hip'}", ["missing", "new"]),
    ],
    ids=["still there", "two new", "two old", "another problem", "a user's kernel"],
)
def test_nothing_else_is_paired(cli, saved, old, new, outcomes):
    done = cli("compare", saved("old.jsonl", old), saved("new.jsonl", new), "--format jsonl")
    assert sorted(each["outcome"] for each in done.records) == outcomes
